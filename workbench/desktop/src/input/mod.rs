//! The tools' arguments, and their validated forms.

mod action;
mod computer;
mod observe;

use std::{fmt::Display, ops::RangeInclusive};

use handoff_protocol::Error;

pub use self::{
    action::{Action, Button},
    computer::{Batch, ComputerInput, Subject, Until, Verify, When},
    observe::{Look, ObserveInput, What},
};
use crate::Result;

/// The longest total wait in one call, so that it ends before ChatGPT abandons it.
const MAX_WAIT_MS: u64 = 40_000;

fn within<Number: PartialOrd + Display>(
    name: &str,
    value: Number,
    range: RangeInclusive<Number>,
) -> Result<Number> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (least, most) = range.into_inner();
    Err(Error::invalid(format!(
        "{name} must be from {least} to {most}, not {value}."
    )))
}

fn short(name: &str, text: &str, most: usize) -> Result<()> {
    within(
        &format!("The length of {name}"),
        text.chars().count(),
        0..=most,
    )
    .map(drop)
}

fn search_text(name: &str, text: Option<&str>) -> Result<()> {
    let length = text.map_or(1, |text| text.chars().count());
    within(&format!("The length of {name}"), length, 1..=300).map(drop)
}

fn image_width(name: &str, width: Option<i32>) -> Result<i32> {
    within(name, width.unwrap_or(1280), 320..=2560)
}

fn required<Value>(name: &str, value: Option<Value>) -> Result<Value> {
    value.ok_or_else(|| Error::invalid(format!("{name} is missing. Add it.")))
}

/// Fails on the first of these fields that was given but does not apply to `setting`.
fn unused(setting: &str, fields: &[(&str, bool)]) -> Result<()> {
    match fields.iter().find(|(_, stray)| *stray) {
        Some((name, _)) => Err(Error::invalid(format!(
            "{name} does not go with {setting}. Leave it out."
        ))),
        None => Ok(()),
    }
}
