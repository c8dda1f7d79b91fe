//! Waits until the backend could send: a logged-in page, a desktop app that may be controlled, or
//! an API that answers.

use std::time::Duration;

use anyhow::bail;
use handoff_protocol::{Reason, settings::Wording};
use handoff_settings::Settings;
use tokio::time::{Instant, sleep_until};

use super::Setup;
use crate::dialogue::AGAIN;

/// The pause between checks grows, because each check may reload the page.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub async fn ready(setup: &Setup, settings: &Settings) -> anyhow::Result<()> {
    let (talk, kind) = (&setup.talk, settings.chat.backend);
    let Some(Wording { name, ready, .. }) = kind.wording() else {
        return Ok(());
    };
    let mut heading = name.to_owned();
    if let Some(first) = heading.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    talk.heading(&heading)?;
    let deadline = Instant::now() + setup.options.patience;
    let (mut told, mut pause) = (None, FIRST_PAUSE);
    loop {
        let diagnosis = setup.client.diagnosis_of(kind).await?;
        let problem = match (diagnosis.problem, diagnosis.doubt) {
            (Some(problem), _) => problem,
            (_, Some(doubt)) => return talk.say(format_args!("warning: {doubt}")),
            _ => return talk.done(ready),
        };
        let (detail, fix) = (&problem.detail, problem.fix());
        // Handoff runs no installer and no login itself, so these need someone at the terminal.
        let needs_a_command = matches!(
            problem.reason,
            Reason::CodexMissing | Reason::CodexTooOld | Reason::CodexLoggedOut
        );
        let can_wait = is_for_a_person(problem.reason) || needs_a_command && talk.asks();
        if !can_wait || (!talk.asks() && Instant::now() >= deadline) {
            bail!("{}: {detail} {fix} {AGAIN}", problem.reason);
        }
        if talk.asks() || told != Some(problem.reason) {
            talk.say(format_args!("{detail} {fix}"))?;
            told = Some(problem.reason);
        }
        if talk.asks() {
            let place = if needs_a_command {
                "Use another terminal. "
            } else {
                ""
            };
            talk.line(&format!("{place}Press Enter when that is done."))?;
        } else {
            sleep_until(deadline.min(Instant::now() + pause)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

/// Whether the user can clear this reason with a few clicks or a short wait, without changing a
/// setting.
fn is_for_a_person(reason: Reason) -> bool {
    use Reason::*;
    matches!(
        reason,
        SessionNotReady
            | Challenge
            | BrowserConsentNeeded
            | DialogInTheWay
            | DraftInComposer
            | ChatBusy
            | PageLoading
            | AccessibilityDenied
            | WindowNotVisible
    )
}
