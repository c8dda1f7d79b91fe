//! Tells a value that someone keeps secret from a word that stands in for one.

/// Whole values that are keywords, type names or the usual stand-ins.
const STOCK_VALUES: &str = "admin bar baz boolean bytes bytes32 changeit default disabled empty \
    enabled false float32 float64 foo foobar guest hidden inherit integer invalid masked missing \
    none null number object optional postgres provided read required root test true uint16 uint32 \
    uint64 uint8array undefined unknown unset user value varchar write wrong";
/// Parts of a value that ask to be replaced.
const STAND_IN_PARTS: &str = "xxxx **** ... … change-me change_me changeme dummy example fake \
    placeholder redacted replace sample todo your";
/// How the name of a variable or a type that holds a credential ends.
const NAME_ENDINGS: &str =
    "hash here key pass passphrase passwd password pw pwd secret str string token";

pub(super) fn has_letter_and_digit(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit())
        && value.bytes().any(|byte| byte.is_ascii_alphabetic())
}

/// Whether some stretch of it is too long, or too mixed, to be a word.
pub(super) fn looks_generated(value: &str) -> bool {
    let mut stretches = value.split(|letter: char| !letter.is_ascii_alphanumeric());
    stretches.any(|stretch| {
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

/// `${NAME}`, `{{ name }}`, `<name>`, `%s` and their like: filled in by a program or a reader.
fn is_template(value: &str) -> bool {
    let enclosed = |open, close| value.starts_with(open) && value.ends_with(close);
    let variable = value.strip_prefix(['$', '%', ':']).is_some_and(|name| {
        let name = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        (name.bytes()).all(|byte| byte.is_ascii_alphabetic() || b"_.:".contains(&byte))
    });
    variable
        || ["${", "$(", "{{", "#{", "%(", "%s", "<%", "{}"]
            .iter()
            .any(|mark| value.contains(mark))
        || [('<', '>'), ('{', '}'), ('[', ']'), ('%', '%')]
            .into_iter()
            .any(|(open, close)| enclosed(open, close))
}

pub(super) fn is_placeholder(value: &str) -> bool {
    let lowercase = value.to_lowercase();
    // `password2` is a form's second field; `password123` is somebody's password.
    let name = (lowercase.strip_suffix(|letter: char| letter.is_ascii_digit()))
        .unwrap_or(&lowercase)
        .trim_end_matches([':', '?', '_']);
    let is_name = NAME_ENDINGS.split(' ').any(|ending| name.ends_with(ending));
    let is_stand_in = || (STAND_IN_PARTS.split(' ')).any(|part| lowercase.contains(part));
    !value.chars().any(char::is_alphanumeric)
        || is_template(value)
        || STOCK_VALUES.split(' ').any(|stock| stock == lowercase)
        || (value.len() < 32 || !looks_generated(value)) && (is_name || is_stand_in())
}
