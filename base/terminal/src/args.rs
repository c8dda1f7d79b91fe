//! The flags and value parsers that several commands share.

use std::{env, path::PathBuf, str::FromStr, time::Duration};

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::IntoEnumIterator;

/// A mistake in the call that the parser cannot see. It exits with 2, as the parser's own do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongCall(pub &'static str);

#[derive(Clone, Copy, Default, clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

/// Lets help and errors name the choices of an enum that knows nothing of clap.
pub fn named<Choice>(
    names: impl Iterator<Item = impl Into<String>>,
) -> impl TypedValueParser<Value = Choice>
where
    Choice: FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    let names = names.map(|name| &*name.into().leak());
    PossibleValuesParser::new(names).try_map(|name| name.parse())
}

pub fn listed<Choice>() -> impl TypedValueParser<Value = Choice>
where
    Choice: FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
    Choice: IntoEnumIterator + ToString,
{
    named(Choice::iter().map(|choice| choice.to_string()))
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok();
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .or_else(|| humantime::parse_duration(text).ok())
        .ok_or("pass seconds, or a time such as 500ms, 10m or 1h")
}

pub fn current_folder() -> anyhow::Result<PathBuf> {
    env::current_dir().context("Cannot tell the current folder; change to one that exists")
}
