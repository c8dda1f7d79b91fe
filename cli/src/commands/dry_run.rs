//! `handoff ask --dry-run`: what would be sent, and its size.

use handoff_client::request::{Cost, Gathered, estimate_tokens};
use handoff_terminal::{self as terminal, args::Format};
use serde_json::json;

pub fn print(gathered: &Gathered, format: Format) -> anyhow::Result<()> {
    let task = &gathered.task;
    let prompt = estimate_tokens(&task.prompt);
    let diff = task.context.git_diff.as_deref().map(estimate_tokens);
    let files: Vec<_> = task
        .files
        .iter()
        .map(|file| (file, estimate_tokens(&file.content)))
        .collect();
    let instructions = task.brief.project_instructions.as_ref();
    let instructions = instructions.map(|file| (file, estimate_tokens(&file.text)));
    let words = prompt + diff.unwrap_or(0) + instructions.map_or(0, |(_, tokens)| tokens);
    let Cost {
        calls,
        tokens: to_read,
    } = gathered.cost;
    let total = files.iter().fold(words, |sum, (_, tokens)| sum + tokens);
    if format.json {
        let files: Vec<_> = files
            .iter()
            .map(|(file, tokens)| json!({ "relativePath": file.relative_path, "size": file.size, "tokens": tokens }))
            .collect();
        return terminal::print_json(&json!({
            "workspace": task.workspace,
            "promptTokens": prompt,
            "diffTokens": diff.unwrap_or(0),
            "files": files,
            "totalTokens": total,
            "calls": calls,
            "tokensToRead": to_read,
            "fitsInChat": gathered.cost.warning().is_none(),
            "brief": task.brief,
            "masked": gathered.masked,
            "skipped": gathered.skipped,
            "guessedEncodings": gathered.guessed,
            "notes": gathered.notes,
        }));
    }
    let row = |tokens: &dyn std::fmt::Display, part: &str| [format!("{tokens:>8}"), part.into()];
    let mut rows = vec![row(&"TOKENS", "PART"), row(&prompt, "(prompt)")];
    rows.extend(diff.map(|tokens| row(&tokens, "(diff)")));
    rows.extend(instructions.map(|(file, tokens)| {
        let extent = if file.truncated { "the start of " } else { "" };
        row(&tokens, &format!("(instructions: {extent}{})", file.path))
    }));
    rows.extend(files.iter().map(|(file, tokens)| {
        let path = &file.relative_path;
        match file.media_type().is_image() {
            true => row(&"-", &format!("{path} (an image, not counted)")),
            false => row(tokens, path),
        }
    }));
    rows.push(row(&total, "in all, estimated; nothing was sent"));
    let plural = if calls == 1 { "" } else { "s" };
    terminal::print(format!(
        "{}\n\nThrough the connector it takes {calls} call{plural} and about {to_read} tokens, with line numbers.",
        terminal::table(&rows)
    ))
}
