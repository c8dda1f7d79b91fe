//! `doctor --page` and `doctor --ax`: what a backend makes of ChatGPT's interface, without its text.

use handoff_client::Client;
use handoff_protocol::{
    Problem, Reason,
    api::{Diagnosis, VERSION},
    settings::BackendKind,
};
use handoff_terminal::{self as terminal, args::Format};

/// Says whether a message could be sent now.
pub async fn run(client: &Client, backend: BackendKind, format: Format) -> anyhow::Result<bool> {
    let diagnosis = client.diagnosis_of(backend).await?;
    if format.json {
        terminal::print_json(&diagnosis)?;
    } else if backend == BackendKind::Macos {
        // Alone on stdout, so that it can be saved as a fixture.
        if !diagnosis.outline.is_empty() {
            terminal::print_exact(&diagnosis.outline)?;
        }
        let problem = diagnosis.problem.as_ref().map(Problem::to_string);
        terminal::note(summary(&diagnosis, problem));
    } else {
        terminal::print(report(&diagnosis))?;
    }
    Ok(diagnosis.problem.is_none())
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
    let problem = diagnosis.problem.as_ref().map(|problem| match problem.reason {
        Reason::UnknownLayout => format!(
            "{}: {} Check `chat.url`; if that is right, override the selectors in selectors.toml in Handoff's home.",
            problem.reason, problem.detail
        ),
        _ => problem.to_string(),
    });
    sections.push(summary(diagnosis, problem));
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}

fn summary(diagnosis: &Diagnosis, problem: Option<String>) -> String {
    let layout = diagnosis.layout.clone().unwrap_or("none recognised".into());
    terminal::table(&[
        ["Handoff".into(), VERSION.into()],
        ["Layout".into(), layout],
        ["Problem".into(), problem.unwrap_or("none".into())],
    ])
}
