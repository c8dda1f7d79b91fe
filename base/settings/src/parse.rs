//! The parsers for the values of settings, and how each type is shown.

mod workbench;

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    time::Duration,
};

use handoff_protocol::{
    Effort, limits,
    settings::{BackendKind, Right, TunnelKind},
};
use strum::IntoEnumIterator;
use url::Url;

use super::expand_tilde;
use crate::{BrowserEndpoint, deny};

pub(crate) use self::workbench::*;

/// Far below what could overflow an `Instant` or a timer.
const LONGEST: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Completes a sentence that starts with the setting's name.
pub(crate) type Problem = String;

/// A value as text, whichever type it was written as, so that `"4"` and `4` are the same.
pub(crate) enum Given {
    One(String),
    Many(Vec<String>),
}

impl Given {
    pub fn is_blank(&self) -> bool {
        matches!(self, Self::One(text) if text.is_empty())
    }

    /// Addresses are not repeated, as they can hold a password or the connector's secret.
    pub fn quoted_for_error(&self) -> String {
        match self {
            Self::One(text) if text.len() <= 60 && !text.contains(['/', '@', '?']) => {
                format!(" (it is {text:?})")
            }
            _ => String::new(),
        }
    }
}

pub(crate) struct Input<'a> {
    pub given: &'a Given,
    /// The unit of a bare number, if this duration may be given as one.
    pub unit: Option<Duration>,
    pub home: &'a Path,
}

impl Input<'_> {
    fn text(&self) -> Result<&str, Problem> {
        match self.given {
            Given::One(text) => Ok(text),
            Given::Many(_) => Err("must be one value, without [ ]".into()),
        }
    }
}

/// Lets `Min-Send-Gap` and `minSendGap` mean `min_send_gap`.
pub(crate) fn plain(word: &str) -> String {
    word.replace(['_', '-', ' '], "").to_lowercase()
}

pub(crate) fn choice<T: IntoEnumIterator + Display>(input: &Input) -> Result<T, Problem> {
    let word = plain(input.text()?);
    let found = T::iter().find(|choice| plain(&choice.to_string()) == word);
    found.ok_or_else(|| {
        let choices: Vec<_> = T::iter().map(|choice| format!("\"{choice}\"")).collect();
        format!("must be one of {}", choices.join(", "))
    })
}

pub(crate) fn switch(input: &Input) -> Result<bool, Problem> {
    match plain(input.text()?).as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("must be true or false".into()),
    }
}

/// A one-line name. It is typed into the page, where a line break would send the message.
pub(crate) fn name(input: &Input) -> Result<String, Problem> {
    let name = input.text()?.trim_start_matches('@');
    let length = name.encode_utf16().count();
    if name.contains(char::is_control) || !(1..=limits::MODEL_NAME).contains(&length) {
        let most = limits::MODEL_NAME;
        return Err(format!("must be one line of at most {most} characters"));
    }
    Ok(name.into())
}

pub(crate) fn count<T: TryFrom<u32>, const LEAST: u32, const MOST: u32>(
    input: &Input,
) -> Result<T, Problem> {
    let text = input.text()?;
    let number = text.strip_suffix(".0").unwrap_or(text).parse().ok();
    (number.filter(|number| (LEAST..=MOST).contains(number)))
        .and_then(|number| T::try_from(number).ok())
        .ok_or_else(|| format!("must be a whole number from {LEAST} to {MOST}"))
}

pub(crate) fn port(input: &Input) -> Result<u16, Problem> {
    count::<u16, 0, 65_535>(input)
}

pub(crate) fn fixed_port(input: &Input) -> Result<Option<u16>, Problem> {
    Ok(Some(port(input)?).filter(|port| *port != 0))
}

fn parse_duration(text: &str, unit: Option<Duration>) -> Result<Duration, Problem> {
    let duration = match (unit, text.trim().parse::<f64>()) {
        (Some(unit), Ok(count)) => Duration::try_from_secs_f64(unit.as_secs_f64() * count)
            .ok()
            .map(|rough| Duration::from_millis((rough.as_secs_f64() * 1e3).round() as u64)),
        // In lower case, `5M` is minutes and not months.
        _ => humantime::parse_duration(text.trim().to_lowercase().as_str()).ok(),
    };
    match duration {
        Some(duration) if duration <= LONGEST => Ok(duration),
        Some(_) => Err("must be 7 days or less".into()),
        None => Err("must be a duration with its unit, such as \"30s\" or \"1h 30m\"".into()),
    }
}

pub(crate) fn duration(input: &Input) -> Result<Duration, Problem> {
    parse_duration(input.text()?, input.unit)
}

pub(crate) fn deadline(input: &Input) -> Result<Duration, Problem> {
    let deadline = Some(duration(input)?).filter(|duration| !duration.is_zero());
    deadline.ok_or_else(|| "must be longer than zero".into())
}

pub(crate) fn durations(input: &Input) -> Result<Vec<Duration>, Problem> {
    let parse = |text: &str| parse_duration(text, input.unit);
    match input.given {
        Given::One(text) => text.trim_end_matches(',').split(',').map(parse).collect(),
        Given::Many(list) if list.is_empty() => Err("must hold a duration, as in [\"5m\"]".into()),
        Given::Many(list) => list.iter().map(|text| parse(text)).collect(),
    }
}

pub(crate) fn flags(input: &Input) -> Result<Vec<String>, Problem> {
    let flags = match input.given {
        Given::One(flag) => vec![flag.clone()],
        Given::Many(flags) => flags.clone(),
    };
    if !(flags.iter()).all(|flag| flag.starts_with('-') && !flag.contains(" --")) {
        return Err(
            "must list one flag in each entry, as in [\"--lang=en\", \"--mute-audio\"]".into(),
        );
    }
    Ok(flags)
}

/// A relative path starts at the home: the daemon and its clients have no other folder in common.
pub(crate) fn path(input: &Input) -> Result<PathBuf, Problem> {
    let path = expand_tilde(Path::new(input.text()?));
    let path = path.ok_or("starts with ~, but HOME is not set; give the whole path")?;
    Ok(input.home.join(path).components().collect())
}

/// A bare name is left to be found on `PATH`.
pub(crate) fn program(input: &Input) -> Result<PathBuf, Problem> {
    match input.text()? {
        name if !name.contains('/') => Ok(name.into()),
        _ => path(input),
    }
}

/// Absolute paths or folder names. A relative path is refused, because each program would resolve
/// it differently.
pub(crate) fn repositories(input: &Input) -> Result<Vec<String>, Problem> {
    let entries: Vec<&str> = match input.given {
        Given::One(text) => deny::entries(text),
        Given::Many(entries) => entries.iter().map(String::as_str).collect(),
    };
    // Such an entry would match nothing, and protect nothing.
    if entries
        .iter()
        .any(|entry| entry.contains(['*', '?', '$', '"']))
    {
        return Err("takes no pattern, variable or quotes; give a whole path, which covers all below it, or a folder's name".into());
    }
    let repository = |entry: &&str| {
        let path: PathBuf = expand_tilde(Path::new(entry))?.components().collect();
        let is_name = path.file_name() == Some(path.as_os_str());
        (is_name || path.is_absolute()).then(|| path.display().to_string())
    };
    let repositories = entries.iter().map(repository).collect::<Option<_>>();
    repositories.ok_or_else(|| {
        "must list whole paths or names of folders, as in [\"~/work\", \"payroll\"]".into()
    })
}

pub(crate) fn tunnel_id(input: &Input) -> Result<String, Problem> {
    let id = input.text()?.to_lowercase();
    match id.strip_prefix("tunnel_") {
        Some(digits) if digits.len() == 32 && hex::decode(digits).is_ok() => Ok(id),
        _ => Err("must be tunnel_ and 32 hexadecimal digits; copy it from OpenAI's page".into()),
    }
}

fn address(input: &Input, schemes: &[&str]) -> Option<Url> {
    let url = Url::parse(input.text().ok()?).ok()?;
    (schemes.contains(&url.scheme()) && url.has_host()).then_some(url)
}

const WEB: &[&str] = &["http", "https"];

pub(crate) fn page_url(input: &Input) -> Result<String, Problem> {
    let url = address(input, WEB).map(String::from);
    url.ok_or_else(|| "must be a whole address, such as https://chatgpt.com/".into())
}

/// An API's base address. `/chat/completions` is removed, because people often paste the whole
/// endpoint.
pub(crate) fn base_url(input: &Input) -> Result<String, Problem> {
    let url = address(input, WEB).filter(|url| url.password().is_none() && url.query().is_none());
    let url = url
        .ok_or("must be an address with no password or query, such as http://127.0.0.1:8080/v1")?;
    let base = url.as_str().trim_end_matches('/');
    Ok(base.trim_end_matches("/chat/completions").into())
}

pub(crate) fn chat_url(input: &Input) -> Result<String, Problem> {
    let is_saved_chat = |url: &Url| {
        let id = url
            .path()
            .rsplit_once("/c/")
            .map(|(_, id)| id.trim_end_matches('/'));
        id.is_some_and(|id| !id.is_empty() && !id.contains('/'))
    };
    let url = address(input, WEB).filter(is_saved_chat).map(String::from);
    url.ok_or_else(|| {
        "must be a saved chat's address, such as https://chatgpt.com/c/<id>; copy it from the \
         address bar"
            .into()
    })
}

pub(crate) fn origin(input: &Input) -> Result<String, Problem> {
    let origin = address(input, WEB).and_then(|url| {
        let origin = url.origin().ascii_serialization();
        (url.as_str().trim_end_matches('/') == origin).then_some(origin)
    });
    origin.ok_or_else(|| {
        "must be an address with no path or password, such as https://handoff.example.com".into()
    })
}

pub(crate) fn endpoint(input: &Input) -> Result<BrowserEndpoint, Problem> {
    match plain(input.text()?).as_str() {
        "launch" => Ok(BrowserEndpoint::Launch),
        "everyday" => Ok(BrowserEndpoint::Everyday),
        _ => address(input, &["http", "https", "ws", "wss"])
            .map(|url| BrowserEndpoint::Url(url.as_str().trim_end_matches('/').into()))
            .ok_or_else(|| {
                "must be \"launch\", \"everyday\" or an address such as http://127.0.0.1:9222"
                    .into()
            }),
    }
}

pub(crate) trait Show {
    fn show(&self) -> String;
}

macro_rules! show_as_displayed {
    ($($kind:ty),*) => {$(
        impl Show for $kind {
            fn show(&self) -> String {
                self.to_string()
            }
        }
    )*};
}

show_as_displayed!(
    bool,
    u16,
    u32,
    usize,
    BackendKind,
    Effort,
    Right,
    TunnelKind
);

/// Hides an address's password, and its query, where hosted browsers take a token.
impl Show for String {
    fn show(&self) -> String {
        let Some((scheme, rest)) = self.split_once("://") else {
            return self.clone();
        };
        let rest = match rest.rsplit_once('@') {
            Some((_, host)) => format!("***@{host}"),
            None => rest.into(),
        };
        match rest.split_once('?') {
            Some((page, _)) => format!("{scheme}://{page}?***"),
            None => format!("{scheme}://{rest}"),
        }
    }
}

impl Show for Duration {
    fn show(&self) -> String {
        humantime::format_duration(*self).to_string()
    }
}

impl Show for PathBuf {
    fn show(&self) -> String {
        self.display().to_string()
    }
}

impl Show for BrowserEndpoint {
    fn show(&self) -> String {
        match self {
            Self::Launch => "launch".into(),
            Self::Everyday => "everyday".into(),
            Self::Url(url) => url.show(),
        }
    }
}

const UNSET: &str = "unset";

impl<T: Show> Show for Option<T> {
    fn show(&self) -> String {
        self.as_ref().map_or_else(|| UNSET.into(), T::show)
    }
}

impl<T: Show> Show for Vec<T> {
    fn show(&self) -> String {
        match self.iter().map(T::show).collect::<Vec<_>>() {
            items if items.is_empty() => UNSET.into(),
            items => items.join(", "),
        }
    }
}
