//! Whether the value given to a credential's name is the credential, or code, a label or a path.

use std::collections::HashSet;

use super::{
    names::Evidence,
    words::{self, has_letter_and_digit, is_random, looks_generated, stretches},
};

/// Bounds the work for each name.
const LONGEST_LITERAL: usize = 8192;
/// Words that describe a parameter, or make an expression.
const DESCRIBING: &str = "as await bool bytes decrypt default else empty encrypt encrypted \
    encryption if key must none null optional required see should str string use used user value";
/// Most English sentences contain one of these words.
const JOINING: &str = "a an and are at be by can for from in is it new no not of on or that the \
    this to when will with you";

/// The contents of the string literal that `text` starts with, if that ends on its line.
pub(super) fn quoted(text: &str) -> Option<&str> {
    let literal = text
        .strip_prefix(['b', 'r', 'u', 'L', 'N', '@'])
        .unwrap_or(text);
    let literal = literal
        .strip_prefix("#\"")
        .map_or(literal, |_| &literal[1..]);
    let quotes = ["\"\"\"", "'''", "\"", "'", "`", "\\\"", "&quot;"];
    let quote = quotes
        .into_iter()
        .find(|quote| literal.starts_with(quote))?;
    let contents = &literal[quote.len()..];
    let mut end = 0;
    loop {
        let rest = contents.as_bytes().get(end..)?;
        let is_doubled = quote == "'" && end > 0 && rest.starts_with(b"''");
        match rest.first()? {
            _ if rest.starts_with(quote.as_bytes()) && !is_doubled => return contents.get(..end),
            b'\n' => return None,
            _ if end > LONGEST_LITERAL => return None,
            b'\\' => end += 2,
            _ => end += 1 + usize::from(is_doubled),
        }
    }
}

/// For a value that is known to be text and not code.
pub(super) fn is_credential(value: &str, needs: Evidence) -> bool {
    let digits = value
        .strip_prefix("0x")
        .map(|it| it.trim_end_matches(['u', 'U', 'l', 'L']));
    let is_hex = |digits: &str| {
        digits
            .bytes()
            .all(|it| it.is_ascii_hexdigit() || b"_iu".contains(&it))
    };
    let is_number = digits.is_some_and(is_hex) && value.len() <= 18
        || words::is_listed(
            "i32 u32 i64 u64",
            value.trim_start_matches(char::is_numeric),
        );
    if is_salt(value) {
        return true;
    }
    if value.len() < 4 || is_number || words::is_placeholder(value) || is_location(value) {
        return false;
    }
    !value.contains(char::is_whitespace)
        && match needs {
            Evidence::Word => true,
            Evidence::Mixed => value.len() >= 6 && value.is_ascii() && words::is_mixed(value),
            Evidence::Generated => looks_generated(value),
            Evidence::Random => {
                let is_in_token =
                    |byte: u8| byte.is_ascii_alphanumeric() || b"+/=_-.:~".contains(&byte);
                value.len() >= 16
                    && value.bytes().all(is_in_token)
                    && looks_generated(value)
                    && is_random(value)
            }
        }
}

/// Drawn from all of ASCII, spaces included, as WordPress's keys are.
fn is_salt(value: &str) -> bool {
    let count = |wanted: fn(&u8) -> bool| value.bytes().filter(wanted).count();
    let signs = || HashSet::<u8>::from_iter(value.bytes().filter(u8::is_ascii_punctuation));
    (24..=128).contains(&value.len())
        && signs().len() >= 4
        && count(u8::is_ascii_whitespace) <= 5
        && count(u8::is_ascii_uppercase) >= 3
        && count(u8::is_ascii_lowercase) >= 3
        && count(u8::is_ascii_alphanumeric) * 2 <= words::split(value).len() * 5
        && stretches(value).any(|stretch| words::split(stretch).len() >= 3)
        && !value.contains(['"', '\''])
        && !value.contains("a-z")
        && !value.contains(super::MARKER)
        && !value.contains('\\')
        && !value.contains("(?:")
        && is_random(value)
}

/// Words with spaces, but not a message, nor the code between two strings in `"pass=" + x + "&"`.
pub(super) fn is_passphrase(value: &str) -> bool {
    let lowercase = value.to_lowercase();
    value.contains(' ')
        && value.starts_with(char::is_alphanumeric)
        && (value.chars()).all(|letter| letter.is_alphanumeric() || " -!".contains(letter))
        && !["pass", "secret"]
            .iter()
            .any(|word| lowercase.contains(word))
        && !words::is_placeholder(value)
}

/// Three or more words that do not describe a parameter. A sentence counts only if a passphrase is
/// expected.
pub(super) fn is_word_list(value: &str, expects_phrase: bool) -> bool {
    let has = |list| value.split(' ').any(|word| words::is_listed(list, word));
    value.split(' ').count() >= 3
        && is_passphrase(value)
        && !has(DESCRIBING)
        && (expects_phrase
            || !has(JOINING) && value.bytes().all(|it| matches!(it, b'a'..=b'z' | b' ')))
}

/// `Summer(2031)`, but not a call or a type with a size, such as `String(255)`.
pub(super) fn is_word_with_bracketed_number(value: &str) -> bool {
    let Some((word, rest)) = value.split_once(['(', '[']) else {
        return false;
    };
    let Some((digits, end)) = rest.split_once([')', ']']) else {
        return false;
    };
    let is_size = |number: u32| number < 10 || number.is_multiple_of(4) || number.is_multiple_of(5);
    let is_chosen = |number: u32| match number {
        1900..2100 => !matches!(number, 2000 | 2048),
        _ => word.starts_with(char::is_uppercase) && !is_size(number),
    };
    matches!(words::split(word)[..], [only] if only == word && word.len() >= 3)
        && !words::is_listed(
            "array binary buffer bytes char some string text varchar",
            word,
        )
        && digits.parse().is_ok_and(is_chosen)
        && end
            .chars()
            .all(|letter| letter.is_alphanumeric() || "!#$%&*@".contains(letter))
}

/// A few words that end in a year, or a generated password with a space in it.
pub(super) fn is_spaced_password(value: &str) -> bool {
    let end = value.trim_end_matches(|letter: char| letter.is_ascii_punctuation());
    let digits = end.len() - end.trim_end_matches(|c: char| c.is_ascii_digit()).len();
    let spaces = value.matches(' ').count();
    let is_dated = digits == 4 && value.starts_with(char::is_alphabetic) && spaces <= 3;
    (is_dated && !value.contains(['(', ',', '=', ':']) || spaces == 1 && words::is_scrambled(value))
        && spaces > 0
        && !words::is_placeholder(value)
}

/// A translation or a rule, as in `"password": "Kennwort"` and `'password' => 'required|min:8'`.
pub(super) fn is_label(value: &str) -> bool {
    let mut letters = value.chars();
    let capitalised = letters.next().is_some_and(|first| !first.is_lowercase())
        && !letters.any(char::is_uppercase);
    value.chars().all(char::is_alphabetic) && (capitalised || !value.is_ascii())
        || ["required|", "nullable|", "hashed"]
            .iter()
            .any(|rule| value.starts_with(rule))
}

/// Whether the value only says where a credential is kept: a path, a URL or a variable's name.
fn is_location(value: &str) -> bool {
    let is_constant = (value.contains('_') || !value.contains(char::is_numeric))
        && (value.bytes()).all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    let is_path = ["/", "./", "../", "~/", "file:", "classpath:", "env:"]
        .iter()
        .any(|start| value.starts_with(start))
        && (value.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"/._-~:$".contains(&byte));
    let is_file = (value.rsplit_once('.'))
        .is_some_and(|(_, ending)| words::is_listed("der json key p8 p12 pem txt", ending));
    value.contains("://")
        || value.starts_with("arn:")
        || is_file
        || (is_constant || is_path) && !looks_generated(value)
}

/// Whether a run of characters without quotes around it could be an expression, or a part of one.
pub(super) fn could_be_code(word: &str) -> bool {
    if ["(\"", "('", "[\"", "['", "::", "->"]
        .iter()
        .any(|sign| word.contains(sign))
    {
        return true;
    }
    let is_call = word.split_once(['(', '[']).is_some_and(|(name, _)| {
        name.len() >= 3
            && name
                .chars()
                .all(|letter| letter.is_alphabetic() || "_.!".contains(letter))
            && word.ends_with([')', ']', ',', ';'])
    });
    if is_call {
        return true;
    }
    let has_both_cases = word.contains(char::is_lowercase) && word.contains(char::is_uppercase);
    if !is_well_formed(word) {
        return !(has_letter_and_digit(word) || has_both_cases && words::is_mixed(word));
    }
    word.contains(['(', '['])
        || word.ends_with([';', ',', '>'])
        || !stretches(word).any(|part| is_random(part) || words::is_numbered_word(part))
}

/// A rough check of the syntax that most languages share.
fn is_well_formed(word: &str) -> bool {
    let bytes = word.as_bytes();
    let count = |signs: &[u8]| bytes.iter().filter(|byte| signs.contains(byte)).count();
    let goes_on = word.ends_with(['(', '[', '{', ',', ';', '|']);
    let is_cast = word
        .trim_start_matches(['*', '&'])
        .starts_with(['(', '[', '<']);
    let has_misplaced_sign = bytes.windows(3).any(|three| {
        let follows_name = three[0].is_ascii_alphanumeric();
        match three[1] {
            b'#' | b'@' | b'^' | b'~' | b'$' => follows_name,
            b'%' | b'&' | b'!' | b';' | b'?' | b'=' => {
                follows_name && three[2].is_ascii_alphanumeric() && !is_cast
            }
            b')' | b']' | b'}' => three[2].is_ascii_alphanumeric() && !is_cast,
            _ => false,
        }
    });
    let has_bad_number = stretches(word).any(|part| {
        let letters = part.trim_start_matches(char::is_numeric);
        letters.len() < part.len()
            && letters.len() > 1
            && !letters.starts_with(['x', 'u', 'i', 'f'])
    });
    (count(b"([{") == count(b")]}") || goes_on || word.trim_end_matches(':').ends_with(')'))
        && !has_misplaced_sign
        && !has_bad_number
        && !word.ends_with(['#', '@', '$', '%', '^', '&', '~'])
}

/// A value without quotes that could be an identifier. `after` is what follows it.
pub(super) fn is_bare_credential(
    value: &str,
    operator: &str,
    after: &str,
    needs: Evidence,
) -> bool {
    if is_expression(value) || is_in_code(value, operator, after) || !is_credential(value, needs) {
        return false;
    }
    let ends_line = after.is_empty() || after.starts_with(['\r', '\n']) || after.starts_with(" #");
    let is_yaml = operator == ": " && ends_line;
    if needs > Evidence::Word {
        return is_random(value) && looks_generated(value)
            || needs == Evidence::Mixed && (is_yaml || operator == "=") && value.contains('-');
    }
    if is_yaml && words::is_praised(value) {
        return true;
    }
    if value.contains('_') && !looks_generated(value) {
        return is_yaml && has_letter_and_digit(value)
            || stretches(value).any(words::is_numbered_word);
    }
    match operator {
        // A shell, a query string or a connection string.
        "=" => true,
        _ if value.len() < 6 => false,
        // Prose, as in `secret: AES-256 keys`.
        _ if !ends_line && !value.contains(char::is_lowercase) => looks_generated(value),
        // After ` = `, a plain word is more often a variable.
        ": " if (value.bytes()).all(|byte| byte.is_ascii_lowercase() || byte == b'-') => is_yaml,
        _ if has_letter_and_digit(value) || words::is_mixed(value) => true,
        _ => ends_line && value.bytes().all(|byte| byte.is_ascii_digit()),
    }
}

/// Whether an identifier here is an argument, a field's type or part of a statement.
fn is_in_code(value: &str, operator: &str, after: &str) -> bool {
    let spaced = operator != "=";
    let is_identifier = value.starts_with(char::is_alphabetic)
        && (value.chars()).all(|letter| letter.is_alphanumeric() || letter == '_');
    let closed = after.starts_with([',', ')'])
        || after.trim_start().starts_with(')')
        || spaced && (after.trim_start_matches(' ')).starts_with([';', '{', '}', '=', '|']);
    let chained = after.starts_with(['\r', '\n']) && after.trim_start().starts_with('.');
    // `password=Xk4vTq9zLm2R,` in a list of options looks like a keyword argument. Only its random
    // value tells them apart.
    let is_drawn = is_random(value) && (value.len() >= 32 || !spaced && looks_generated(value));
    is_identifier && (closed || spaced && chained) && !is_drawn
}

fn is_expression(value: &str) -> bool {
    let is_field_access = value.contains('.')
        && value.split('.').all(|part| {
            let is_name = |letter: char| letter.is_alphanumeric() || "_?!".contains(letter);
            part.len() < 32 && part.chars().all(is_name) && !part.starts_with(char::is_numeric)
        });
    is_field_access
        || value.starts_with([
            '=', ':', '>', '*', '!', '-', '.', '$', '@', '#', '%', '|', '&',
        ])
        || value.contains(['(', '[', '{', '<'])
        || value.contains("::")
        || value.contains("->")
}
