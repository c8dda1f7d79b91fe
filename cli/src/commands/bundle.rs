//! `handoff bundle`: what `ask` would attach, as a zip file to upload by hand.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use handoff_client::request::{Gathered, Request, estimate_tokens, gather_without_brief};
use handoff_protocol::NewTask;
use handoff_settings::{self as settings, Home, deny};
use handoff_terminal::{self as terminal, args::Format};
use serde_json::json;
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::commands::place;

/// The diff's name in the archive. It is outside the folder of files, so it cannot be mistaken for
/// one.
const DIFF: &str = "changes.diff";

#[derive(clap::Args)]
pub struct Bundle {
    /// Files, folders or globs; a leading `!` excludes [default: the whole workspace]
    #[arg(value_name = "GLOB")]
    patterns: Vec<String>,
    /// The same, as `ask` takes them
    #[arg(short, long = "file", value_name = "GLOB", hide = true)]
    files: Vec<String>,
    /// The zip file to write [default: <workspace>.zip in the current folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
    /// Include this branch's work since it left REF, with new files [default: HEAD]
    #[arg(long, value_name = "REF", num_args = 0..=1, default_missing_value = "HEAD")]
    diff: Option<String>,
    /// List what would go in, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

pub fn run(home: &Home, bundle: Bundle) -> anyhow::Result<()> {
    let denied = settings::load(home)?.settings.chat.deny;
    let gathered = collect([bundle.patterns, bundle.files].concat(), bundle.diff)?;
    let task = &gathered.task;
    deny::check_task(&denied, task)?;

    let name = Path::new(&task.workspace.root).file_name();
    let name = name.and_then(|name| name.to_str()).unwrap_or("workspace");
    let entries = entries(name, task);
    let output = bundle
        .output
        .unwrap_or_else(|| format!("{name}.zip").into());
    if !bundle.dry_run {
        write(&output, &entries, bundle.force)?;
    }

    let texts = task.files.iter().map(|file| &file.content);
    let tokens: usize = (texts.chain(&task.context.git_diff))
        .map(|text| estimate_tokens(text))
        .sum();
    let names: Vec<_> = entries.iter().map(|(name, _)| name.as_str()).collect();
    if bundle.format.json {
        return terminal::print_json(&json!({
            "path": (!bundle.dry_run).then(|| output.to_string_lossy()),
            "files": names,
            "totalTokens": tokens,
            "masked": gathered.masked,
            "skipped": gathered.skipped,
            "guessedEncodings": gathered.guessed,
            "notes": gathered.notes,
        }));
    }
    let masked = gathered
        .masked
        .iter()
        .map(|masked| format!("Masked: {masked}"));
    let skipped = gathered
        .skipped
        .iter()
        .map(|skipped| format!("Skipped: {skipped}"));
    let guessed = (gathered.guessed.iter()).map(|guessed| format!("Encoding guessed: {guessed}"));
    masked
        .chain(skipped)
        .chain(guessed)
        .chain(gathered.notes.iter().map(|note| format!("Note: {note}")))
        .for_each(terminal::note);
    let plural = if names.len() == 1 { "" } else { "s" };
    let size = format!("{} file{plural}, about {tokens} tokens", names.len());
    if bundle.dry_run {
        terminal::print(names.join("\n"))?;
        terminal::note(format_args!("{size}; nothing was written."));
        return Ok(());
    }
    terminal::note(format_args!(
        "Zipped {size}. Look it over before you upload it."
    ));
    terminal::print(output.display())
}

fn collect(mut patterns: Vec<String>, diff: Option<String>) -> anyhow::Result<Gathered> {
    let (root, base) = place::root_and_base()?;
    if patterns.iter().all(|pattern| pattern.starts_with('!')) {
        let whole = root.canonicalize().unwrap_or_else(|_| root.clone());
        patterns.push(whole.to_string_lossy().into());
    }
    // Files are gathered as for a task, which must have a prompt.
    let task = NewTask {
        prompt: "Review".into(),
        ..NewTask::default()
    };
    Ok(gather_without_brief(Request {
        task,
        root,
        base,
        patterns,
        diff,
        ..Request::default()
    })?)
}

fn entries<'a>(folder: &str, task: &'a NewTask) -> Vec<(String, &'a [u8])> {
    let files = task.files.iter().map(|file| {
        let name = format!("{folder}/{}", file.relative_path);
        let text = file.content.as_bytes();
        match (&file.media, file.details.lines) {
            // Only a long diff is ever generated here.
            _ if file.details.generated => (DIFF.into(), text),
            (Some(media), _) => match format!(".{}", media.media_type.extension()) {
                ending if name.ends_with(&ending) => (name, &*media.data),
                ending => (name + &ending, &*media.data),
            },
            (None, Some(lines)) => (format!("{name}.lines-{lines}.txt"), text),
            (None, None) if file.details.extracted => (name + ".txt", text),
            (None, None) => (name, text),
        }
    });
    let diff = task.context.git_diff.as_ref();
    files
        .chain(diff.map(|diff| (DIFF.into(), diff.as_bytes())))
        .collect()
}

/// The file appears whole or not at all, readable by its owner alone.
fn write(output: &Path, entries: &[(String, &[u8])], force: bool) -> anyhow::Result<()> {
    let shown = output.display();
    let cannot_write = || format!("Cannot write {shown}; choose another file with --output");
    let folder = output.parent().filter(|folder| *folder != Path::new(""));
    let file = tempfile::NamedTempFile::new_in(folder.unwrap_or(Path::new(".")));
    let mut zip = ZipWriter::new(file.with_context(cannot_write)?);
    let options = SimpleFileOptions::default().unix_permissions(0o644);
    for (name, bytes) in entries {
        zip.start_file(name, options).with_context(cannot_write)?;
        zip.write_all(bytes).with_context(cannot_write)?;
    }
    let file = zip.finish().with_context(cannot_write)?;
    let placed = match force {
        true => file.persist(output),
        false => file.persist_noclobber(output),
    };
    match placed {
        Ok(_) => Ok(()),
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Err(anyhow!(
            "{shown} exists, and is left as it is. Pass --force to replace it, or choose another file with --output."
        )),
        Err(failure) => Err(failure.error).with_context(cannot_write),
    }
}
