//! Literal values that are assigned to a name such as `password`, in code, settings or prose.

use super::{Finding, Search, words};

/// The end of a name, then a closing quote or a type, then the operator.
static ASSIGNMENT: Search = Search::new(
    &[
        "passw",
        "passphrase",
        "_pass",
        "pwd",
        "secret",
        "token",
        "key",
    ],
    concat!(
        r"(?i)(pass(?:word|wd|phrase)|_pass|pwd|secret(?:[_-]?key(?:_base)?)?|token",
        r"|(?:api|access|account|auth|encryption|master|private|signing)[_-]?key)",
        r#"(?:\\?["']\]?|\[\]|: ?(?:&(?:'static )?)?str(?:ing)?| string)?"#,
        r"([ \t]*(?::=|=>|=|:)[ \t]*)",
    ),
);
/// Bounds the work for each name. A longer value is data, or a key that has a shape of its own.
const LONGEST_VALUE: usize = 512;

struct Assignment<'a> {
    /// The word that the name ends in.
    keyword: &'a str,
    /// With the spaces around it.
    operator: &'a str,
    value: &'a str,
    /// What follows a value that has no quotes.
    after_bare: Option<&'a str>,
}

pub(super) fn find(text: &str, lowercase: &str) -> Vec<Finding> {
    let regex = ASSIGNMENT.regex_for(lowercase).into_iter();
    regex
        .flat_map(|regex| regex.captures_iter(text.as_bytes()))
        .filter_map(|groups| {
            let (keyword, operator) = (groups.get(1)?, groups.get(2)?);
            let rest = &text[operator.end()..];
            let rest = &rest[..rest.floor_char_boundary(LONGEST_VALUE)];
            let (offset, value) = quoted(rest).unwrap_or_else(|| (0, bare(rest)));
            let assignment = Assignment {
                keyword: &text[keyword.range()],
                operator: &text[operator.range()],
                value,
                after_bare: (offset == 0).then(|| &rest[value.len()..]),
            };
            let start = operator.end() + offset;
            assignment.is_credential().then(|| Finding {
                kind: assignment.kind(),
                span: start..start + value.len(),
            })
        })
        .collect()
}

/// A string literal on one line, and where its contents start.
fn quoted(text: &str) -> Option<(usize, &str)> {
    let literal = text.strip_prefix(['b', 'r', '@']).unwrap_or(text);
    let quote = (["\"", "'", "`", "\\\""].into_iter()).find(|quote| literal.starts_with(quote))?;
    let contents = literal[quote.len()..].lines().next()?;
    let (end, _) =
        (contents.match_indices(quote)).find(|(at, _)| !contents[..*at].ends_with('\\'))?;
    Some((text.len() - literal.len() + quote.len(), &contents[..end]))
}

fn bare(text: &str) -> &str {
    let end =
        text.find(|letter: char| !letter.is_ascii_graphic() || "\"'`\\,;&)]}".contains(letter));
    text[..end.unwrap_or(text.len())].trim_end_matches(['.', '?', ':'])
}

impl Assignment<'_> {
    fn kind(&self) -> &'static str {
        match self.keyword.to_ascii_lowercase() {
            name if name.contains("pass") || name == "pwd" => "password",
            name if name.contains("secret") => "secret",
            name if name == "token" => "token",
            _ => "key",
        }
    }

    fn is_credential(&self) -> bool {
        let value = self.value;
        if value.len() < 4 || words::is_placeholder(value) || is_location(value) {
            return false;
        }
        // People choose passwords. Tokens and keys are generated, and parsers have "tokens" too.
        let may_be_words = matches!(self.kind(), "password" | "secret");
        match self.after_bare {
            None if value.contains(char::is_whitespace) => may_be_words && self.is_passphrase(),
            None if may_be_words => !self.is_label(),
            None => words::looks_generated(value),
            Some(_) if is_expression(value) => false,
            Some(after) if may_be_words => self.is_bare_password(after),
            Some(after) => words::looks_generated(value) && !self.is_in_code(after),
        }
    }

    /// Not a message, nor the code between two strings in `"password=" + x + "&"`.
    fn is_passphrase(&self) -> bool {
        let lowercase = self.value.to_lowercase();
        self.operator.trim() == "="
            && self.value.starts_with(char::is_lowercase)
            && (self.value.chars()).all(|letter| letter.is_alphanumeric() || letter == ' ')
            && !["pass", "secret"]
                .iter()
                .any(|word| lowercase.contains(word))
    }

    /// A translation or a rule, as in `"password": "Kennwort"` and `'password' => 'required|min:8'`.
    fn is_label(&self) -> bool {
        let mut letters = self.value.chars();
        let capitalised = letters.next().is_some_and(|first| !first.is_lowercase())
            && self.value.chars().all(char::is_alphabetic)
            && !letters.any(char::is_uppercase);
        self.operator.trim() != "=" && (capitalised || self.value.starts_with("required|"))
    }

    /// Whether an identifier here is an argument, a field's type or part of a statement.
    fn is_in_code(&self, after: &str) -> bool {
        let spaced = self.operator != "=";
        let is_identifier = self.value.starts_with(char::is_alphabetic)
            && (self.value.chars()).all(|letter| letter.is_alphanumeric() || letter == '_');
        let closed = after.starts_with([',', ')'])
            || spaced
                && after
                    .trim_start_matches(' ')
                    .starts_with([';', '{', '}', '=', '|']);
        let chained = after.starts_with(['\r', '\n']) && after.trim_start().starts_with('.');
        is_identifier && (closed || spaced && chained) && self.value.len() < 32
    }

    fn is_bare_password(&self, after: &str) -> bool {
        let value = self.value;
        let plain_word = value.bytes().all(|byte| byte.is_ascii_lowercase());
        if self.is_in_code(after) || value.contains('_') && !words::looks_generated(value) {
            return false;
        }
        let mixed = words::has_letter_and_digit(value) || words::looks_generated(value);
        let ends_line = after.is_empty() || after.starts_with(['\r', '\n']);
        match self.operator {
            // A shell, a query string or a connection string.
            "=" => true,
            _ if value.len() < 6 => false,
            // Prose, as in `secret: AES-256 keys`.
            _ if !ends_line && !value.contains(char::is_lowercase) => words::looks_generated(value),
            // YAML. After ` = `, a plain word is more often a variable.
            ": " if plain_word => ends_line,
            _ => mixed || ends_line && value.bytes().all(|byte| byte.is_ascii_digit()),
        }
    }
}

/// Where a credential is kept, and not the credential: a path, a URL or a variable's name.
fn is_location(value: &str) -> bool {
    let is_constant = value.contains('_')
        && (value.bytes()).all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    let is_path = ["/", "./", "../", "~/"]
        .iter()
        .any(|start| value.starts_with(start));
    value.contains("://") || (is_constant || is_path) && !words::looks_generated(value)
}

fn is_expression(value: &str) -> bool {
    let is_field_access = value.contains('.')
        && value.split('.').all(|part| {
            let is_name = |letter: char| letter.is_alphanumeric() || "_?!".contains(letter);
            part.len() < 32 && part.chars().all(is_name) && !part.starts_with(char::is_numeric)
        });
    is_field_access
        || value.starts_with(['=', ':', '>', '*', '!', '-', '.', '$', '@', '#', '%', '|'])
        || value.starts_with("0x") && value.len() <= 18
        || value.contains(['(', '[', '{', '<'])
        || value.contains("::")
        || value.contains("->")
}
