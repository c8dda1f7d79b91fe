//! What is known of each setting at run time, and the macro that derives it from the table.

use std::time::Duration;

use crate::{
    Settings,
    parse::{Input, Problem, plain},
    table::ROWS,
};

pub(crate) const AT_START: bool = true;

pub(crate) struct Row {
    pub key: &'static str,
    /// The first variable that is set wins.
    pub variables: &'static [&'static str],
    /// The unit of a bare number in a variable that holds a duration.
    pub variable_unit: Option<Duration>,
    /// The entry's comment, as one line of Markdown.
    pub docs: &'static str,
    pub needs_restart: bool,
    /// Parses a value, and stores it in the settings.
    pub apply: fn(&mut Settings, &Input) -> Result<(), Problem>,
    pub show: fn(&Settings) -> String,
    /// Copies this one setting from the second argument to the first.
    pub copy: fn(&mut Settings, &Settings),
}

impl Row {
    /// The first clause of `docs`.
    pub fn summary(&self) -> &'static str {
        let ends = [". ", ": ", "; "]
            .iter()
            .filter_map(|mark| self.docs.find(mark));
        self.docs[..ends.min().unwrap_or(self.docs.len())].trim()
    }
}

/// Defines `Settings`, a struct with its defaults for each section, and `ROWS`. A section's `+`
/// block lists fields that Handoff sets itself, and that have no key.
macro_rules! settings {
    (@optional) => { None };
    (@optional $value:ident) => { Some($value) };
    ($(
        $(#[$attribute:meta])*
        $section:ident: $Section:ident {$(
            $(#[doc = $doc:literal])+
            $name:ident: $Type:ty = $default:expr, parse $parse:expr
            $(, variables [$($variable:literal),+] $(in $unit:ident)?)?
            $(, read $at_start:ident)?;
        )+}
        $(+ {$( $(#[$own_doc:meta])* $own:ident: $Own:ty, )+})?
    )+) => {
        #[derive(Debug, Clone, Default, PartialEq)]
        pub struct Settings {
            $(pub $section: $Section,)+
        }

        $(
            #[derive(Debug, Clone, PartialEq)]
            $(#[$attribute])*
            pub struct $Section {
                $($(#[doc = $doc])+ pub $name: $Type,)+
                $($($(#[$own_doc])* pub $own: $Own,)+)?
            }

            impl Default for $Section {
                fn default() -> Self {
                    Self {
                        $($name: $default,)+
                        $($($own: Default::default(),)+)?
                    }
                }
            }
        )+

        pub(crate) const ROWS: &[Row] = &[$($(Row {
            key: concat!(stringify!($section), ".", stringify!($name)),
            variables: &[$($($variable),+)?],
            variable_unit: settings!(@optional $($($unit)?)?),
            docs: concat!($($doc),+),
            needs_restart: $($at_start ||)? false,
            apply: |settings, input| {
                settings.$section.$name = $parse(input)?.into();
                Ok(())
            },
            show: |settings| settings.$section.$name.show(),
            copy: |to, from| to.$section.$name.clone_from(&from.$section.$name),
        },)+)+];
    };
}

pub(crate) use settings;

pub(crate) fn find(key: &str) -> Option<&'static Row> {
    ROWS.iter().find(|row| plain(row.key) == plain(key))
}

/// The setting that was probably meant: misspelt, in the wrong table, or named by its variable.
pub(crate) fn nearest(key: &str) -> Option<&'static Row> {
    let split = |key: &str| {
        let (table, name) = key.rsplit_once('.').unwrap_or(("", key));
        (plain(table), plain(name))
    };
    let (table, name) = split(key);
    let likeness = strsim::normalized_damerau_levenshtein;
    let scored = ROWS.iter().filter_map(|row| {
        let (row_table, row_name) = split(row.key);
        let names = (row.variables.iter().map(|variable| plain(variable))).chain([row_name]);
        let by_name = (names.map(|known| likeness(&name, &known))).fold(0.0, f64::max);
        (by_name >= 0.6).then(|| (by_name + likeness(&table, &row_table) / 4.0, row))
    });
    scored
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, row)| row)
}
