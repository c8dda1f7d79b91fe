//! The `session` tool's cursors. They are short and end in a checksum, as models mistype long ones.

use handoff_protocol::Error;
use sha2::{Digest, Sha256};

use crate::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cursor {
    /// The next page of a search: sessions numbered below `below` that match the query with this
    /// digest.
    Search { below: i64, query: i64 },
    /// A session's entries before `entry`. `include` has one bit for each kind of entry.
    Older {
        session: i64,
        include: i64,
        entry: i64,
    },
    Newer {
        session: i64,
        include: i64,
        entry: i64,
    },
    /// The rest of one entry.
    Rest {
        session: i64,
        entry: i64,
        offset: i64,
    },
}

pub fn digest(text: &str) -> i64 {
    Sha256::digest(text)[..3]
        .iter()
        .fold(0, |sum, byte| sum << 8 | i64::from(*byte))
}

pub fn damaged() -> Error {
    Error::invalid(
        "That cursor is damaged, too old, or from another call. Copy it exactly, or start again without one.",
    )
}

impl Cursor {
    pub fn write(self) -> String {
        let (letter, [a, b, c]) = match self {
            Self::Search { below, query } => ('s', [below, query, 0]),
            Self::Older {
                session,
                include,
                entry,
            } => ('o', [session, include, entry]),
            Self::Newer {
                session,
                include,
                entry,
            } => ('n', [session, include, entry]),
            Self::Rest {
                session,
                entry,
                offset,
            } => ('r', [session, entry, offset]),
        };
        let body = format!("{letter}{a:x}.{b:x}.{c:x}");
        format!("{body}.{:06x}", digest(&body))
    }

    pub fn read(text: &str) -> Result<Self> {
        let parse = || {
            let (letter, rest) = text.split_at_checked(1)?;
            let numbers = rest
                .split('.')
                .map(|number| i64::from_str_radix(number, 16).ok());
            let [a, b, c, _] = numbers.take(5).collect::<Option<Vec<_>>>()?[..] else {
                return None;
            };
            match letter {
                "s" => Some(Self::Search { below: a, query: b }),
                "o" => Some(Self::Older {
                    session: a,
                    include: b,
                    entry: c,
                }),
                "n" => Some(Self::Newer {
                    session: a,
                    include: b,
                    entry: c,
                }),
                "r" => Some(Self::Rest {
                    session: a,
                    entry: b,
                    offset: c,
                }),
                _ => None,
            }
        };
        parse()
            .filter(|cursor| cursor.write() == text)
            .ok_or_else(damaged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_slip_of_one_character_is_noticed() {
        let cursor = Cursor::Older {
            session: 41,
            include: 31,
            entry: 70_000,
        };
        let text = cursor.write();
        assert_eq!(Cursor::read(&text), Ok(cursor));
        for index in 0..text.len() {
            for slip in ["", "0", "f", "n", "é", "."] {
                let typed = format!("{}{slip}{}", &text[..index], &text[index + 1..]);
                assert_eq!(Cursor::read(&typed).is_ok(), typed == text, "{typed}");
            }
        }
    }
}
