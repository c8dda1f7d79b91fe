//! The `read` and `view_image` tools.

mod image;
mod targets;
mod text;

use std::io::{Read, Seek};

use handoff_protocol::{
    Error, ErrorCode, Timestamp,
    changes::one_line,
    paging,
    text::{SNIFFED_BYTES, is_binary},
    tools::{Image, Output},
};
use handoff_secrets::masking::Mask;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::image::{ImageInput, view_image};
use self::targets::{Lines, Target};
use crate::{
    Result, check_count,
    files::size_in_words,
    policy::{ResolvedPath, View},
};

const MAX_PATHS: usize = 20;
const MAX_ENTRIES: usize = 200;
const DEFAULT_BYTES: usize = 256 * 1024;
const MAX_BYTES: usize = 512 * 1024;
/// The limit for all the images of one `read` call. Base64 adds a third to it.
const IMAGE_BYTES: u64 = 384 * 1024;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// Files or folders. A path may end in `:12-40` or `:12`, and hold `*`, `?` and `**`.
    #[schemars(length(min = 1, max = MAX_PATHS))]
    paths: Vec<String>,
    /// The first line of each file, counted from 1.
    #[schemars(range(min = 1))]
    start_line: Option<u64>,
    /// The last line of each file.
    #[schemars(range(min = 1))]
    end_line: Option<u64>,
    /// The most bytes of each file. A part may be shorter, to fit one tool result.
    #[schemars(range(min = 1, max = MAX_BYTES))]
    max_bytes: Option<usize>,
}

struct Reader<'a> {
    view: &'a View,
    mask: &'a Mask,
    max_bytes: usize,
    images: Vec<Image>,
}

pub fn read(view: &View, mask: &Mask, input: Input) -> Result<Output> {
    check_count("The number of paths", input.paths.len(), 1, MAX_PATHS)?;
    let max_bytes = input.max_bytes.unwrap_or(DEFAULT_BYTES);
    check_count("max_bytes", max_bytes, 1, MAX_BYTES)?;
    let lines = Lines::new(input.start_line, input.end_line)?;
    let (targets, notes) = targets::expand(view, &input.paths, lines);
    let mut reader = Reader {
        view,
        mask,
        max_bytes,
        images: Vec::new(),
    };

    // Read small files first, so that the large ones get the rest of the page.
    let mut order: Vec<_> = targets.iter().enumerate().collect();
    order.sort_by_key(|(_, target)| target.size());
    let mut left = paging::PAGE_WEIGHT.saturating_sub(paging::weight(&notes));
    let (mut sections, mut any_read) = (vec![String::new(); targets.len()], false);
    for (done, (index, target)) in order.into_iter().enumerate() {
        let share = left / (targets.len() - done);
        let section = reader.section(target, share);
        any_read |= section.is_ok();
        sections[index] = section.unwrap_or_else(|error| {
            let section = format!(
                "--- {} — ERROR ---\n{error}",
                paging::shortened(&target.asked, 200)
            );
            paging::shortened(&section, share)
        });
        left = left.saturating_sub(paging::weight(&sections[index]));
    }
    let text = sections.join("\n\n") + &notes;
    match any_read {
        true => Ok(Output {
            images: reader.images,
            ..text.into()
        }),
        false => Err(Error::invalid(text)),
    }
}

impl Reader<'_> {
    fn section(&mut self, target: &Target, budget: usize) -> Result<String> {
        if target.asked == "/" {
            let areas = self
                .view
                .areas
                .iter()
                .map(|area| format!("\nd {}", area.shown));
            return Ok(format!(
                "--- / — the folders that this chat has ---{}",
                areas.collect::<String>()
            ));
        }
        let resolved = target.resolved.as_ref().map_err(Clone::clone)?;
        match &resolved.found {
            Some(found) if found.is_dir() => self.folder(resolved, budget),
            Some(_) => self.file(resolved, target.lines, budget),
            None => {
                let nearest = self
                    .view
                    .find(&resolved.nearest)
                    .and_then(|folder| self.folder(&folder, budget.min(3000) / 2));
                let message = format!(
                    "{} The nearest folder is:\n{}",
                    resolved.missing(),
                    nearest.unwrap_or_default()
                );
                Err(Error::new(ErrorCode::NotFound, message))
            }
        }
    }

    fn folder(&self, resolved: &ResolvedPath, budget: usize) -> Result<String> {
        let entries = targets::entries(self.view, &resolved.place)
            .map_err(|error| resolved.failure(&error))?;
        let mut text = format!(
            "--- {} — folder, {} entries ---",
            resolved.shown,
            entries.len()
        );
        let mut used = paging::weight(&text);
        for (count, (name, entry)) in entries.iter().enumerate() {
            let name = one_line(name);
            let row = match entry.metadata() {
                Ok(found) if found.is_dir() => format!("\nd {name}"),
                Ok(found) if found.is_symlink() => format!("\nl {name}"),
                found => format!(
                    "\nf {name}  {}",
                    size_in_words(found.map_or(0, |found| found.len()))
                ),
            };
            used += paging::weight(&row);
            if count == MAX_ENTRIES || used > budget {
                text += &format!(
                    "\n[{} more entries are not shown; use find or a glob]",
                    entries.len() - count
                );
                break;
            }
            text += &row;
        }
        Ok(text)
    }

    fn file(&mut self, resolved: &ResolvedPath, lines: Lines, budget: usize) -> Result<String> {
        let failed = |error: std::io::Error| resolved.failure(&error);
        let mut file = resolved.open_file()?;
        let found = file.metadata().map_err(failed)?;
        let modified = Timestamp::from(found.modified().map_err(failed)?);
        let heading = |what: &str| {
            format!(
                "--- {} — {what}, {}, modified {modified} ---",
                resolved.shown,
                size_in_words(found.len())
            )
        };
        let mut start = Vec::new();
        (&mut file)
            .take(SNIFFED_BYTES as u64)
            .read_to_end(&mut start)
            .map_err(failed)?;
        file.rewind().map_err(failed)?;
        if image::is_image(&start) {
            let shown: usize = self.images.iter().map(|image| image.bytes.len()).sum();
            if shown as u64 + found.len() > IMAGE_BYTES {
                return Ok(heading("image") + "\n[too large for this call; use view_image]");
            }
            self.images.push(image::load(resolved)?);
            return Ok(heading("image"));
        }
        if is_binary(&start) {
            return Ok(heading("binary"));
        }
        let budget = budget.saturating_sub(paging::weight(&resolved.shown) + 280);
        let part = text::part(
            file,
            found.len(),
            lines,
            (budget, self.max_bytes),
            self.mask,
        )
        .map_err(failed)?;
        Ok(heading(&part.range) + &part.rows)
    }
}
