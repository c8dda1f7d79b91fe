//! `handoff review`.

use std::process::ExitCode;

use handoff_client::{Client, request};
use handoff_terminal::args::WrongCall;

use super::{ask, piped};
use crate::args::Review;

pub async fn run(client: &Client, review: Review) -> anyhow::Result<ExitCode> {
    let Review {
        base,
        focus,
        mut flags,
    } = review;
    if base.as_deref().is_some_and(ask::is_prose) {
        return Err(WrongCall(
            "The word after `review` is a git ref; say what to look at with --focus",
        )
        .into());
    }
    let piped = piped::take(&mut flags.task.files, true)?;
    let mut request = ask::request_from(&mut flags, None)?;
    request.piped = piped;
    request.review = Some(request::Review { base, focus });
    ask::send(client, request, flags).await
}
