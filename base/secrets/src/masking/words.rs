//! Tells a real secret from a placeholder or an identifier.

/// Whole values that are keywords, type names, the usual stand-ins, or a product's default login.
const STOCK_VALUES: &str = "admin bar baz boolean bytes bytes32 changeit default development \
    disabled docker empty enabled false float32 float64 foo foobar guest hidden inherit integer \
    invalid keycloak mariadb masked minioadmin missing mongo mongodb mysql none null number object \
    optional postgres postgresql production provided rabbitmq read redis required root test \
    testing true uint16 uint32 uint64 uint8array undefined unknown unset user value varchar \
    wordpress write wrong";
/// Substrings that mark a value as a placeholder.
const STAND_IN_PARTS: &str = "xxxx **** ... … change-me change_me changeme dummy example fake \
    placeholder redacted replace sample todo your";
/// How the name of a variable or a type that holds a credential ends.
const NAME_ENDINGS: &str =
    "hash here key pass passphrase passwd password pw pwd secret str string token";
/// Words that often come before such an ending in an identifier, and so do not suggest a password.
const NAME_WORDS: &str = "a access account admin api app auth bad client confirm current database \
    db default enter forgot hashed incorrect input invalid jwt key mail master my mysql new no old \
    pass plain postgres private proxy public raw redis reset root secret server smtp some ssh store \
    test the user valid wrong";
/// What people put before such an ending in a password, as in `SuperSecret`.
const PRAISE: &str = "super top very mega ultra strong mysecret mysuper myvery mystrong";
/// Numbers that are part of many names, as in `sha256` and `Ed25519`.
const NUMBERS_IN_NAMES: &str = "16 32 64 128 192 224 256 384 448 509 512 1305 25519";

pub(super) fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ')
        .any(|entry| entry.eq_ignore_ascii_case(word))
}

/// The words and numbers of `snake_case`, `camelCase`, `XMLName2` and their like.
pub(super) fn split(name: &str) -> Vec<&str> {
    let (bytes, mut words, mut start) = (name.as_bytes(), Vec::new(), None);
    for (at, byte) in bytes.iter().enumerate() {
        if let Some(from) = start {
            let last = bytes[at - 1];
            let begins_word = byte.is_ascii_uppercase()
                && (last.is_ascii_lowercase()
                    || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase));
            if !byte.is_ascii_alphanumeric()
                || byte.is_ascii_digit() != last.is_ascii_digit()
                || begins_word
            {
                words.push(&name[from..at]);
                start = None;
            }
        }
        if start.is_none() && byte.is_ascii_alphanumeric() {
            start = Some(at);
        }
    }
    words.extend(start.map(|from| &name[from..]));
    words
}

pub(super) fn stretches(value: &str) -> impl Iterator<Item = &str> {
    value.split(|letter: char| !letter.is_ascii_alphanumeric())
}

fn is_number(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn has_letter_and_digit(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit())
        && value.bytes().any(|byte| byte.is_ascii_alphabetic())
}

fn has_own_number(value: &str) -> bool {
    (split(value).iter()).any(|word| is_number(word) && !is_listed(NUMBERS_IN_NAMES, word))
}

/// Whether the value is more than plain words or a number, as most password rules require.
pub(super) fn is_mixed(value: &str) -> bool {
    let has_sign = value.contains(['!', '#', '$', '%', '&', '*', '+', '?', '@', '^', '~']);
    has_letter_and_digit(value) && has_own_number(value)
        || has_sign && value.contains(char::is_alphanumeric)
        || looks_generated(value)
        || is_random(value)
}

/// Whether some stretch of it is too long, or too mixed, to be a word.
pub(super) fn looks_generated(value: &str) -> bool {
    stretches(value).any(|stretch| {
        let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
        let pairs = stretch.as_bytes().windows(2);
        let turns = pairs.filter(|pair| class(pair[0]) != class(pair[1]));
        let mixed = turns.count() * 2 >= stretch.len();
        match has_letter_and_digit(stretch) {
            true => stretch.len() >= 12 || (stretch.len() >= 8 && mixed),
            false => stretch.len() >= 16 && mixed,
        }
    })
}

/// Stricter than [`looks_generated`]: it is not made of words either, as `Ed25519PrivateKey` is.
pub(super) fn is_random(value: &str) -> bool {
    let words = split(value);
    let length = |words: &[&str]| words.iter().map(|word| word.len()).sum::<usize>();
    let (sayable, others): (Vec<&str>, Vec<&str>) = words.iter().partition(|word| {
        word.len() >= 3 && word.contains(|letter| "aeiouyAEIOUY".contains(letter))
            || is_listed(NUMBERS_IN_NAMES, word)
    });
    let numbers = others.iter().filter(|word| is_number(word)).count();
    length(&words) >= if numbers > 0 { 8 } else { 12 }
        && others.len() >= 3
        && numbers < words.len()
        && (numbers >= 3
            || length(&others) > length(&sayable)
            || stretches(value).count() == 1 && others.len() >= 5 && length(&others) >= 12
            || length(&words) >= 16 && length(&words) < 3 * words.len())
}

/// Whether the value looks like a password generator's output. It has too few words to be code,
/// whatever its symbols.
pub(super) fn is_scrambled(value: &str) -> bool {
    let has = |wanted: fn(&u8) -> bool| value.as_bytes().iter().any(wanted);
    let (parts, letters) = (split(value), stretches(value).map(str::len).sum::<usize>());
    has(u8::is_ascii_uppercase)
        && has(u8::is_ascii_lowercase)
        && has_own_number(value)
        && is_random(value)
        && letters * 2 <= parts.len() * 5
        && stretches(value).any(|stretch| split(stretch).len() >= 3)
        && !value.contains(['"', '\''])
}

/// A word followed by a year or a similar number, which is common in passwords and rare in
/// identifiers.
pub(super) fn is_numbered_word(stretch: &str) -> bool {
    matches!(split(stretch)[..], [.., word, number] if word.len() >= 3
        && number.len() >= 2
        && is_number(number)
        && !is_listed(NUMBERS_IN_NAMES, number))
}

/// `${NAME}`, `{{ name }}`, `<name>`, `%s` and their like: filled in by a program or a reader.
fn is_template(value: &str) -> bool {
    let is_made_up = is_random(value) && has_letter_and_digit(value);
    let variable = value.strip_prefix(['$', '%', ':']).is_some_and(|name| {
        (name.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"_.:".contains(&byte))
            && !stretches(name).any(is_numbered_word)
    });
    let has_field = ["${", "$(", "{{", "#{", "%(", "%s", "<%", "{}", "{0}"]
        .iter()
        .any(|mark| value.contains(mark));
    let is_enclosed = [('<', '>'), ('{', '}'), ('[', ']'), ('%', '%'), ('@', '@')]
        .into_iter()
        .any(|(open, close)| value.starts_with(open) && value.ends_with(close));
    (variable || has_field || is_enclosed) && !is_made_up
        || value.starts_with("${") && value.ends_with('}')
}

/// The lowercase letters and digits of `value` before one of [`NAME_ENDINGS`].
fn stem(value: &str) -> Option<String> {
    let letters = stretches(value).collect::<String>().to_lowercase();
    let stems = NAME_ENDINGS
        .split(' ')
        .filter_map(|ending| letters.strip_suffix(ending));
    stems.min_by_key(|stem| stem.len()).map(str::to_owned)
}

/// `SuperSecret` or `my-strong-password`, but not `superuser_password`.
pub(super) fn is_praised(value: &str) -> bool {
    let is_praise = |stem: String| {
        (PRAISE.split(' ').filter_map(|word| stem.strip_prefix(word)))
            .any(|rest| rest.is_empty() || is_listed("secret secure strong long", rest))
    };
    stem(value).is_some_and(is_praise)
}

/// `monkey` or `MyDogsPassword`: it ends as a name does, but is not made of the words of `name`,
/// nor of those that names usually have.
pub(super) fn only_ends_like_name(value: &str, name: &str) -> bool {
    let Some(stem) = stem(value) else {
        return false;
    };
    let name = stretches(name).collect::<String>().to_lowercase();
    let is_usual = |word: &&str| is_listed(NAME_WORDS, word) || name.contains(&word.to_lowercase());
    let words = split(value);
    let is_name = is_usual(&stem.as_str())
        || words.len() > 1 && words[..words.len() - 1].iter().all(is_usual);
    !is_name
        && value.chars().all(char::is_alphanumeric)
        && value.contains(char::is_lowercase)
        && !is_stand_in(&value.to_lowercase())
        && !words
            .last()
            .is_some_and(|last| is_listed("here hash str string", last))
}

fn is_stand_in(lowercase: &str) -> bool {
    (STAND_IN_PARTS.split(' ')).any(|part| lowercase.contains(part))
}

pub(super) fn is_placeholder(value: &str) -> bool {
    let lowercase = value.to_lowercase();
    // `password2` is a form's second field; `password123` is somebody's password.
    let name = (lowercase.strip_suffix(|letter: char| letter.is_ascii_digit()))
        .unwrap_or(&lowercase)
        .trim_end_matches([':', '?', '_']);
    // `s3cretpass` is a password; `caching_sha2_password` is a name.
    let is_name = NAME_ENDINGS.split(' ').any(|ending| name.ends_with(ending))
        && (!has_own_number(name) || name.contains('_') && !stretches(name).any(is_numbered_word))
        && !is_praised(value);
    let is_regex = ["[a-z", "[0-9", "a-z]", "0-9]"]
        .iter()
        .any(|class| lowercase.contains(class));
    !value.chars().any(char::is_alphanumeric)
        || value.contains(super::MARKER)
        || is_regex
        || is_template(value)
        || is_listed(STOCK_VALUES, value)
        || (value.len() < 32 || !looks_generated(value)) && (is_name || is_stand_in(&lowercase))
}
