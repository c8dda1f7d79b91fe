//! `handoff review`.

use std::process::ExitCode;

use handoff_client::{Client, request};

use super::{ask, piped};
use crate::args::Review;

pub async fn run(client: &Client, review: Review) -> anyhow::Result<ExitCode> {
    let Review {
        base,
        focus,
        mut flags,
    } = review;
    let piped = piped::take(&mut flags.files, true)?;
    let mut request = ask::request_from(&mut flags, None)?;
    request.piped = piped;
    request.review = Some(request::Review { base, focus });
    ask::send(client, request, flags).await
}
