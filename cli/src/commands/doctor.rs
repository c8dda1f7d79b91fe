//! `handoff doctor`.

use std::process::ExitCode;

use handoff_client::Client;
use handoff_protocol::api::{Diagnosis, VERSION};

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

fn report(diagnosis: &Diagnosis) -> String {
    let problem = diagnosis.problem.as_ref();
    let mut sections = vec![terminal::table(&[
        ["Handoff".into(), VERSION.into()],
        [
            "Layout".into(),
            diagnosis.layout.clone().unwrap_or("none recognised".into()),
        ],
        [
            "Problem".into(),
            problem.map_or("none".into(), ToString::to_string),
        ],
    ])];
    if !diagnosis.selectors.is_empty() {
        let mut rows = vec![["NAME", "MATCHES", "VISIBLE", "SELECTOR"].map(String::from)];
        rows.extend(diagnosis.selectors.iter().map(|found| {
            let (matches, visible) = (found.matches.to_string(), found.visible.to_string());
            [found.name.clone(), matches, visible, found.selector.clone()]
        }));
        sections.push(terminal::table(&rows));
    }
    if !diagnosis.outline.is_empty() {
        sections.push(diagnosis.outline.trim_end().into());
    }
    sections.join("\n\n")
}
