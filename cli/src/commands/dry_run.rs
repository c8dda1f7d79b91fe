//! `handoff ask --dry-run`: what would be sent, and its size.

use handoff_client::request::{Gathered, estimate_tokens};
use serde_json::json;

use crate::{args::Format, terminal};

pub fn print(gathered: &Gathered, format: Format) -> anyhow::Result<()> {
    let task = &gathered.task;
    let prompt = estimate_tokens(&task.prompt);
    let diff = task.context.git_diff.as_deref().map(estimate_tokens);
    let files: Vec<_> = task
        .files
        .iter()
        .map(|file| (file, estimate_tokens(&file.content)))
        .collect();
    let total = files
        .iter()
        .fold(prompt + diff.unwrap_or(0), |sum, (_, tokens)| sum + tokens);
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
            "masked": gathered.masked,
            "skipped": gathered.skipped,
            "guessedEncodings": gathered.guessed,
        }));
    }
    let row = |tokens: &dyn std::fmt::Display, part: &str| [format!("{tokens:>8}"), part.into()];
    let mut rows = vec![row(&"TOKENS", "PART"), row(&prompt, "(prompt)")];
    rows.extend(diff.map(|tokens| row(&tokens, "(diff)")));
    rows.extend(
        files
            .iter()
            .map(|(file, tokens)| row(tokens, &file.relative_path)),
    );
    rows.push(row(&total, "in all, estimated; nothing was sent"));
    terminal::print(terminal::table(&rows))
}
