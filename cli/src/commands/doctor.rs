//! `handoff doctor`.

use std::process::ExitCode;

use handoff_client::Client;
use handoff_protocol::{
    Reason,
    api::{Diagnosis, VERSION},
};

use crate::{args::Format, terminal};

/// Fails when no message could be sent now.
pub async fn run(client: &Client, page: bool, format: Format) -> anyhow::Result<ExitCode> {
    if !page {
        terminal::note(
            "Doctor checks ChatGPT's page only, as with --page; `handoff status` shows the rest.",
        );
    }
    let diagnosis = client.diagnosis().await?;
    if format.json {
        terminal::print_json(&diagnosis)?;
    } else {
        terminal::print(report(&diagnosis))?;
    }
    Ok(diagnosis
        .problem
        .map_or(ExitCode::SUCCESS, |_| ExitCode::FAILURE))
}

/// The verdict comes last, where it is still on the screen.
fn report(diagnosis: &Diagnosis) -> String {
    let mut sections = vec![diagnosis.outline.trim_end().to_owned()];
    if !diagnosis.selectors.is_empty() {
        let matching = diagnosis.selectors.iter().filter(|found| found.matches > 0);
        let mut rows = vec![["NAME", "MATCHES", "VISIBLE", "SELECTOR"].map(String::from)];
        rows.extend(matching.clone().map(|found| {
            [
                found.name.clone(),
                found.matches.to_string(),
                found.visible.to_string(),
                found.selector.clone(),
            ]
        }));
        let mut unmatched: Vec<_> = diagnosis
            .selectors
            .iter()
            .map(|found| found.name.as_str())
            .collect();
        unmatched.retain(|name| matching.clone().all(|found| found.name != *name));
        unmatched.dedup();
        sections.push(terminal::table(&rows));
        sections.push(format!(
            "No match: {}.\nOnly `editor` and `composer` must match on an idle page.",
            unmatched.join(", ")
        ));
    }
    let problem = match &diagnosis.problem {
        Some(problem) if problem.reason == Reason::UnknownLayout => format!(
            "{}: {} Check `chat.url`; if that is right, override the selectors in selectors.toml in Handoff's home.",
            problem.reason, problem.detail
        ),
        Some(problem) => problem.to_string(),
        None => "none".into(),
    };
    let layout = diagnosis.layout.clone().unwrap_or("none recognised".into());
    sections.push(terminal::table(&[
        ["Handoff".into(), VERSION.into()],
        ["Layout".into(), layout],
        ["Problem".into(), problem],
    ]));
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}
