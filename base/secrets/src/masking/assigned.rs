//! Finds the value that is assigned to a credential's name, in code and in settings files.

use super::{
    Finding, blocks,
    names::{self, Evidence, Name},
    search::{Scan, Search, ahead, behind, line_before, span_of},
    values::{self, could_be_code, is_credential, quoted},
    words,
};

const BLANKS: [char; 2] = [' ', '\t'];
/// The longer operators come first, so that a prefix of one does not match.
const ASSIGNING: [&str; 7] = [":=", "=>", "?=", "||=", "<-", "=", ":"];
/// What stands between a name and its default, or the text that it is compared with.
const FALLING_BACK: [&str; 8] = ["||", "??", "?:", "or ", "===", "==", "!==", "!="];
/// A longer value without quotes has only the characters of base64.
const LONGEST_WORD: usize = 200;

/// From a name that is itself a value to the value beside it, as in Kubernetes' `env`, .NET's
/// `appSettings`, a plist, and Terraform's variables and outputs.
static PAIRED: Search = Search::new(
    &[],
    concat!(
        r#"^(?i)(?:\\?["'])?(?:</[\w-]+>|(?: [\w:]+="[^"\n]*")*?>?)[\s,:={+-]*"#,
        r#"(?:["']?(?:type|description|sensitive|noecho)["']? *[:=][^\n]*\n[\s+-]*)*"#,
        r#"(?:\\?["']|<)?(?:(?:parameter|default|param-|\w+:)?value|default|string)(?:\\?["'])?( *[:=>] *)"#,
    ),
);

/// The same pair with its value first. It ends where the name begins.
static VALUE_FIRST: Search = Search::new(
    &[],
    concat!(
        r#"(?i)\bvalue"? *[:=] *(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"']+)\r?\n)"#,
        r#"[\s,]*"?(?:name|key)"? *[:=] *["']?$"#,
    ),
);

/// A name, and what surrounds it.
struct Site<'a> {
    text: &'a str,
    name: &'a Name<'a>,
    /// The part of the line before the name.
    before: &'a str,
    /// The rest of the text.
    after: &'a str,
}

pub(super) fn find(scan: &Scan) -> Vec<Finding> {
    let mut findings = Vec::new();
    for name in &names::find(scan) {
        let span = span_of(scan.text, name.text);
        let site = Site {
            text: scan.text,
            name,
            before: line_before(scan.text, span.start),
            after: &scan.text[span.end..],
        };
        let value = (site.assigned())
            .or_else(|| site.paired())
            .or_else(|| site.paired_backwards())
            .or_else(|| site.element())
            .or_else(|| site.argument())
            .or_else(|| site.directive());
        let values = value.map_or_else(|| site.nested(), |value| vec![value]);
        findings.extend(values.into_iter().map(|value| Finding {
            kind: name.kind,
            span: span_of(scan.text, value),
        }));
    }
    findings
}

fn strip_any<'a>(text: &'a str, starts: &[&str]) -> Option<&'a str> {
    starts.iter().find_map(|start| text.strip_prefix(start))
}

fn ends_line(after: &str) -> bool {
    let rest = after.trim_start_matches(BLANKS);
    let is_comment = rest.len() < after.len() && rest.starts_with(['#', ';']);
    rest.is_empty() || is_comment || strip_any(rest, &["\r", "\n", "\\\n", "\\\r"]).is_some()
}

/// Up to a space, one of `stops`, or the next `name=` of a query or connection string.
fn word<'a>(text: &'a str, stops: &str) -> &'a str {
    let is_in_token = |letter: char| letter.is_ascii_alphanumeric() || "+/_-.%~".contains(letter);
    let after_token = text.trim_start_matches(is_in_token);
    if text.len() - after_token.len() >= LONGEST_WORD {
        return &text[..text.len() - after_token.trim_start_matches('=').len()];
    }
    let text = ahead(text, 0, LONGEST_WORD);
    let starts_field = |rest: &str| {
        let after = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic() || " _".contains(c));
        let name = &rest[..rest.len() - after.len()];
        after.starts_with('=') && words::split(name).iter().any(|word| word.len() >= 3)
    };
    let end = text.char_indices().find(|(at, letter)| {
        letter.is_whitespace()
            || stops.contains(*letter)
            || "&;,".contains(*letter) && starts_field(&text[at + 1..])
    });
    end.map_or(text, |(end, _)| &text[..end])
}

impl<'a> Site<'a> {
    fn at_least(&self, needs: Evidence) -> Evidence {
        self.name.needs.max(needs)
    }

    fn after(&self, part: &str) -> &'a str {
        &self.text[span_of(self.text, part).end..]
    }

    fn is_quoted(&self) -> bool {
        self.before.ends_with(['"', '\'', '`']) && self.after.starts_with(['"', '\'', '`', '\\'])
    }

    /// Nothing but indentation, a list's dash, a comment's or diff's sign, or a word such as `ENV`.
    fn starts_line(&self) -> bool {
        let before =
            (self.before).trim_matches(|c: char| !c.is_alphabetic() && !"({[,=".contains(c));
        before.is_empty() || words::is_listed("env arg set setenv export", before)
    }

    /// Skips the name's closing quote, closing bracket and type annotation.
    fn after_name(&self) -> &'a str {
        let rest = strip_any(self.after, &["\\\"", "\"", "'", "`", "[]"]).unwrap_or(self.after);
        let rest = rest.strip_prefix([']', ')']).unwrap_or(rest);
        let is_in_type = |c: char| c.is_ascii_alphanumeric() || " :&'<>[]?|".contains(c);
        let start = ahead(rest, 0, 40);
        let typed = &rest[..start.len() - start.trim_start_matches(is_in_type).len()];
        let is_type = ["str", "Str", "u8", "bytes"]
            .iter()
            .any(|t| typed.contains(t));
        match is_type && typed.ends_with(' ') && rest[typed.len()..].starts_with("= ") {
            true => &rest[typed.len() - 1..],
            false => rest,
        }
    }

    /// The operator with the blanks around it, and what follows.
    fn operator(&self) -> Option<(&'a str, &'a str)> {
        let start = self.after_name();
        let rest = strip_any(start.trim_start_matches(BLANKS), &ASSIGNING)?;
        let rest = rest.trim_start_matches(BLANKS);
        let operator = &start[..start.len() - rest.len()];
        // A path such as `Token::Name` or `arn:aws:secret:name`.
        let is_path = operator == ":" && (rest.starts_with(':') || self.before.ends_with(':'));
        (!is_path).then_some((operator, rest))
    }

    /// `name = "value"`, `name: value`, `${NAME:-value}`, `name = Secret("value")`.
    fn assigned(&self) -> Option<&'a str> {
        let (operator, rest) = self.operator()?;
        if self.before.ends_with("${") {
            let value = word(rest.strip_prefix('-').unwrap_or(rest), "}");
            let is_default = self.after(value).starts_with('}') && !value.starts_with(['?', '+']);
            return (is_default && is_credential(value, self.name.needs)).then_some(value);
        }
        let value = self.value(operator, rest).or_else(|| self.only_item(rest));
        value.or_else(|| {
            let is_in_call = |c: char| c.is_ascii_alphanumeric() || "_.:![]<".contains(c);
            let inner = rest.trim_start_matches(is_in_call).strip_prefix('(');
            let needs = match inner {
                Some(_) => Evidence::Generated,
                None => Evidence::Mixed,
            };
            // The value may be on the next line, where a formatter puts a long one, or inside a
            // call.
            let value = quoted(inner.unwrap_or(rest).trim_start())?;
            let is_key = ahead(self.after(value), 0, 4).contains(':');
            let is_argument = inner.is_some() && !words::is_random(value);
            (!is_key && !is_argument && is_credential(value, self.at_least(needs))).then_some(value)
        })
    }

    /// `["value"]`, where a list is more often one of rules or field names.
    fn only_item(&self, rest: &'a str) -> Option<&'a str> {
        let value = quoted(rest.strip_prefix('[')?.trim_start())?;
        let is_alone = self.after(value)[1..].trim_start().starts_with(']');
        let is_made_up = words::is_random(value)
            || words::is_mixed(value) && value.contains(char::is_uppercase)
            || words::stretches(value).any(words::is_numbered_word);
        (self.name.needs == Evidence::Word
            && is_alone
            && is_made_up
            && is_credential(value, self.name.needs))
        .then_some(value)
    }

    /// For a value that is known to be text, so that it cannot be a variable's name.
    fn is_literal_credential(&self, value: &str) -> bool {
        let is_chosen = self.name.needs == Evidence::Word
            && (self.name.kind == "password" || self.name.is_uppercase());
        is_credential(value, self.name.needs)
            || is_chosen && words::only_ends_like_name(value, self.name.text)
    }

    /// A password without quotes that reads like a number, a call or a sentence.
    fn unquoted_password(&self, operator: &str, rest: &'a str) -> Option<&'a str> {
        if self.name.needs != Evidence::Word {
            return None;
        }
        let number = word(rest, ",;})").trim_end_matches('\\');
        // Error codes have such names too, as in `"WRONG_PASSWORD": 1045`.
        let is_number = match words::split(self.name.text).len() {
            1 => number.len() >= 4 && (self.is_quoted() || self.name.kind == "password"),
            _ => number.len() >= 6 && (self.is_quoted() || operator.trim() == ":"),
        };
        let after = self.after(number);
        if is_number
            && number.bytes().all(|byte| byte.is_ascii_digit())
            && (ends_line(after) || after.trim_start().starts_with([',', '}']))
        {
            return Some(number);
        }
        let first = word(rest, ",;}\"'");
        if values::is_word_with_bracketed_number(first) {
            return Some(first);
        }
        let line = ahead(rest, 0, LONGEST_WORD).lines().next()?;
        let line = line.split(" #").next()?.trim_end();
        let expects_phrase = self.name.is_of_phrase();
        // In a shell, a command may follow `NAME=value`.
        let runs_on = expects_phrase || !self.name.is_uppercase() || operator != "=";
        let is_phrase = runs_on && values::is_word_list(line, expects_phrase);
        let is_word = operator == ": "
            && self.name.kind == "password"
            && line.bytes().all(|byte| byte.is_ascii_lowercase())
            && words::only_ends_like_name(line, self.name.text);
        (self.starts_line() && (is_phrase || is_word)).then_some(line)
    }

    fn value(&self, operator: &'a str, rest: &'a str) -> Option<&'a str> {
        // A YAML anchor or tag.
        let tag = word(rest, "");
        let is_tag = (tag.starts_with('&') || tag.starts_with("!!")) && !ends_line(self.after(tag));
        let rest = match operator == ": " && is_tag && self.starts_line() {
            true => self.after(tag).trim_start_matches(BLANKS),
            false => rest,
        };
        let Some(value) = quoted(rest) else {
            return (self.unquoted_password(operator, rest)).or_else(|| self.bare(operator, rest));
        };
        let assigns = operator.trim() == "=";
        let is_seed =
            self.name.text.to_lowercase().ends_with("mnemonic") && value.split(' ').count() >= 12;
        if self.name.needs == Evidence::Word && values::is_spaced_password(value) {
            return Some(value);
        }
        let is_phrase = self.name.needs == Evidence::Word
            && values::is_passphrase(value)
            && match assigns || is_seed || self.name.text.to_lowercase().ends_with("phrase") {
                true => {
                    value.starts_with(char::is_lowercase)
                        || operator == "=" && self.name.is_uppercase()
                }
                false => value.split(' ').count() >= 4 && values::is_word_list(value, false),
            };
        let is_label = !assigns && values::is_label(value);
        (is_phrase || !is_label && self.is_literal_credential(value)).then_some(value)
    }

    fn bare(&self, operator: &'a str, rest: &'a str) -> Option<&'a str> {
        let needs = self.name.needs;
        let whole = word(rest, "");
        let is_enclosed = self.before.contains(['(', '{', '"', '\'', '`'])
            || self.before.ends_with(['?', '&', ';']);
        let is_scrambled = |value: &str| {
            needs == Evidence::Word && matches!(operator, "=" | ": ") && words::is_scrambled(value)
        };
        // ODBC puts braces around a password that has special characters.
        if let Some((value, _)) = whole.strip_prefix('{').and_then(|it| it.rsplit_once('}'))
            && is_scrambled(value)
        {
            return Some(value);
        }
        if !is_enclosed && ends_line(self.after(whole)) {
            let is_text = !could_be_code(whole) || is_scrambled(whole);
            if self.is_in_settings_file(operator, whole) && self.is_literal_credential(whole)
                || is_text && is_credential(whole, needs)
            {
                return Some(whole);
            }
        }

        // Within a sentence, a command or a string, the value ends sooner and may be followed by
        // punctuation.
        let stops = match self.before.chars().next_back() {
            Some('?' | '&') => "\"'`\\&",
            Some(';') => "\"'`\\;",
            _ => "\"'`\\",
        };
        let long = word(rest, stops).trim_end_matches(['.', ',', ':', ';', ')', ']', '}']);
        let short = word(rest, "\"'`\\,;&)]}").trim_end_matches(['.', '?', ':']);
        // In a command's list of options, a comma does not make it a keyword argument.
        let is_option = self.before.ends_with(' ') && self.is_property()
            || self.before.ends_with(',') && !is_enclosed;
        let after = match self.after(short) {
            after if operator == "=" && is_option && !short.contains('_') => {
                after.strip_prefix(',').map_or(after, |_| " ")
            }
            after => after,
        };
        let is_short = values::is_bare_credential(short, operator, after, needs)
            && !(self.name.text.contains('.') && self.after(short).starts_with([';', '}']));
        // In YAML and properties files, a password with spaces runs to the end of its line.
        let runs_on = needs == Evidence::Word
            && !is_enclosed
            && (operator == ": " && self.starts_line()
                || operator == "=" && self.before.is_empty() && self.is_property());
        let goes_on = matches!(operator, "=" | ": ")
            && long != short
            && (is_short || words::stretches(long).any(words::is_random))
            && !could_be_code(long);
        let is_long =
            (goes_on || is_scrambled(long)) && long.len() <= 64 && is_credential(long, needs);
        let value = is_long.then_some(long).or(is_short.then_some(short))?;
        if runs_on && !self.after(value).starts_with(';') {
            let line = ahead(rest, 0, LONGEST_WORD).lines().next()?;
            return Some(line.split(" #").next()?.trim_end())
                .filter(|line| line.len() >= value.len())
                .or(Some(value));
        }
        Some(value)
    }

    fn is_property(&self) -> bool {
        let is_field = strip_any(self.name.text, &["self.", "this."]).is_some();
        self.name.text.contains('.') && !is_field
    }

    /// Whether the line is that of a `.env`, properties or INI file, where no value is code.
    fn is_in_settings_file(&self, operator: &str, value: &str) -> bool {
        if value.contains(['(', '[', '$', '`', '"', '\'']) || value.ends_with([',', ';']) {
            return false;
        }
        let is_section = |line: &str| {
            let title = line.trim_end().strip_prefix('[');
            title.is_some_and(|title| title.ends_with(']') && !title.contains([',', '(', '=']))
        };
        let in_section = || {
            let earlier = behind(self.text, span_of(self.text, self.name.text).start, 1000);
            earlier
                .trim_start_matches('\u{feff}')
                .lines()
                .any(is_section)
        };
        match operator.trim() {
            "=" if operator == "=" && self.name.is_uppercase() => true,
            "=" => {
                self.before.is_empty() && (operator == "=" && self.is_property() || in_section())
            }
            ":" => {
                self.name.is_uppercase()
                    && self.starts_line()
                    && !value.contains(char::is_uppercase)
            }
            _ => false,
        }
    }

    /// `name: DB_PASSWORD` with `value: …` beside it.
    fn paired(&self) -> Option<&'a str> {
        let start = ahead(self.after, 0, 400);
        if !start.starts_with(['"', '\'', '\\', '<', '\r', '\n', ':']) {
            return None;
        }
        let operator = PAIRED.regex().captures(start.as_bytes())?.get(1)?.range();
        let rest = &self.after[operator.end..];
        let value = match self.after[operator].trim() {
            ">" => self.contents(rest)?,
            ":" if quoted(rest).is_none() => self.value(": ", rest)?,
            _ => quoted(rest)?,
        };
        self.as_paired(value)
    }

    fn paired_backwards(&self) -> Option<&'a str> {
        let label = self.before.trim_end_matches(['"', '\'', ' ', ':', '=']);
        if !["name", "key", "Name", "Key"]
            .iter()
            .any(|it| label.ends_with(it))
        {
            return None;
        }
        let earlier = behind(self.text, span_of(self.text, self.name.text).start, 400);
        let groups = VALUE_FIRST.regex().captures(earlier.as_bytes())?;
        self.as_paired(earlier.get(groups.iter().skip(1).flatten().next()?.range())?)
    }

    fn as_paired(&self, value: &'a str) -> Option<&'a str> {
        // A form's field, or a menu's entry, has a name and a value too.
        let needs = match self.name.is_uppercase() || self.name.text.contains(['.', '_']) {
            true => self.name.needs,
            false => self.at_least(Evidence::Mixed),
        };
        is_credential(value, needs).then_some(value)
    }

    fn contents(&self, rest: &'a str) -> Option<&'a str> {
        let (rest, end) = match rest.trim_start().strip_prefix("<![CDATA[") {
            Some(rest) => (rest, "]]>"),
            None => (rest, "</"),
        };
        let start = ahead(rest, 0, 2 * LONGEST_WORD);
        let contents = start.split_once(end)?.0.trim();
        (end != "</" || !contents.contains('<')).then_some(contents)
    }

    /// `<password>value</password>`, and `<property name="password">value</property>`.
    fn element(&self) -> Option<&'a str> {
        let is_tag = self.before.rsplit_once('<').is_some_and(|(_, prefix)| {
            prefix.is_empty() || prefix.ends_with(':') && !prefix.contains([' ', '/'])
        });
        let (rest, needs) = match is_tag {
            true if self.after.starts_with(' ') => {
                let end = ahead(self.after, 0, LONGEST_WORD).find(['>', '\n'])?;
                let has_contents = self.after[..end].ends_with('"');
                has_contents.then_some((&self.after[end..], self.at_least(Evidence::Mixed)))?
            }
            true => (self.after, self.name.needs),
            false if self.is_quoted() => (&self.after[1..], self.at_least(Evidence::Mixed)),
            false => return None,
        };
        let value = self.contents(rest.strip_prefix('>')?)?;
        is_credential(value, needs).then_some(value)
    }

    /// `setPassword(`, `with_api_key(`, or a builder's `.password(`.
    fn is_setter(&self) -> bool {
        let method = self.name.text.rsplit('.').next().unwrap_or_default();
        let is_builder =
            words::is_listed("password passphrase secret token apikey api_key", method);
        self.after.starts_with('(')
            && (is_builder || strip_any(method, &["set", "Set", "with", "With"]).is_some())
    }

    /// `define('NAME', 'value')`, `env.NAME || 'value'`, `setPassword("value")`.
    fn argument(&self) -> Option<&'a str> {
        let rest = self.after_name().trim_start_matches(BLANKS);
        let opener = (self.before.trim_end_matches(['"', '\'', '@'])).trim_end();
        let is_first =
            self.is_quoted() && opener.ends_with(['(', '{']) || self.before.ends_with("\"--");
        let is_erlang_tuple = self.before.ends_with('{');
        let next = match rest.strip_prefix(',') {
            Some(next) if is_first || is_erlang_tuple => {
                let next = next.trim_start();
                strip_any(next, &["default=", "default: ", "<<"]).unwrap_or(next)
            }
            Some(_) => return None,
            None if is_first && rest.starts_with('{') => &rest[1..],
            None if self.is_setter() => self.after.strip_prefix('(')?,
            None => strip_any(rest, &FALLING_BACK)?,
        };
        let value = quoted(next.trim_start_matches(BLANKS))?;
        let is_variable =
            self.name.text.rsplit('.').next().is_some_and(|last| {
                !last.contains(char::is_lowercase) && !self.after.starts_with('(')
            });
        let needs = match is_variable && value.contains(char::is_lowercase) {
            true => self.name.needs,
            false => self.at_least(Evidence::Mixed),
        };
        is_credential(value, needs).then_some(value)
    }

    /// `requirepass value`, `ENV NAME value`, `--password value`, `storePassword "value"`.
    fn directive(&self) -> Option<&'a str> {
        // Robot Framework puts two or more spaces after `${NAME}`.
        let is_variable = self.before == "${" && self.after.starts_with("}  ");
        let start = &self.after[usize::from(is_variable || self.after.starts_with('"'))..];
        let rest = start.strip_prefix(BLANKS)?.trim_start_matches(BLANKS);
        let rest = rest.strip_prefix("is ").unwrap_or(rest);
        let is_flag =
            self.before.ends_with('-') && self.before.trim_end_matches('-').ends_with(' ');
        let is_keyword = words::is_listed("requirepass masterauth rootpw bindpw", self.name.text);
        if let Some(value) = quoted(rest) {
            let is_certain = is_flag
                || is_keyword
                || self.name.is_uppercase()
                || self.starts_line() && ends_line(&self.after(value)[1..]);
            let needs = match is_certain && !rest.starts_with('`') {
                true if !values::is_label(value) => self.name.needs,
                // In a sentence, what is quoted is more often a name.
                _ if rest.starts_with('`') || self.name.needs > Evidence::Word => Evidence::Random,
                _ => Evidence::Mixed,
            };
            return is_credential(value, needs).then_some(value);
        }
        let whole = word(rest, "\"'`");
        let sets_variable = self.name.is_uppercase()
            && words::is_listed("env setenv fastcgi_param uwsgi_param", self.before.trim());
        let is_setting =
            (self.starts_line() || sets_variable || is_variable) && ends_line(self.after(whole));
        let value = match is_setting {
            true => whole.trim_end_matches(';'),
            false => whole.trim_end_matches(['.', ',', ':', ';', ')', '?']),
        };
        let is_certain = is_setting && (is_keyword || sets_variable);
        let is_likely = match is_setting || is_flag {
            true => !could_be_code(value) || is_flag && words::has_letter_and_digit(value),
            false => {
                self.name.needs < Evidence::Random
                    && words::stretches(value).any(words::is_random)
                    && !could_be_code(value)
            }
        };
        ((is_certain || is_likely) && is_credential(value, self.name.needs)).then_some(value)
    }

    /// A YAML block of text, or the entries of a list, table or section.
    fn nested(&self) -> Vec<&'a str> {
        if self.before == "[" && self.after.starts_with(']') && self.name.needs < Evidence::Random {
            let lines = ahead(self.after, 0, 10 * LONGEST_WORD).lines().skip(1);
            let section: Vec<_> = lines.take_while(|line| line.contains(" = ")).collect();
            return blocks::random_values(&section);
        }
        let Some((_, rest)) = self.operator() else {
            return Vec::new();
        };
        let opener = word(rest, "");
        let is_block = ends_line(self.after(opener)) && self.starts_line();
        let lines = || blocks::under(self.text, self.name.text);
        // The value may be alone on the next line, as in YAML and here-documents.
        let next = ahead(rest, 0, LONGEST_WORD).lines().nth(1).map(str::trim);
        let alone = next.filter(|next| {
            (opener.is_empty() && is_block || opener.starts_with("<<"))
                && self.name.needs == Evidence::Word
                && !next.contains(['=', ':'])
                && words::is_scrambled(next)
                && is_credential(next, Evidence::Word)
        });
        match opener {
            _ if alone.is_some() => Vec::from_iter(alone),
            "|" | "|-" | "|+" | ">" | ">-" if is_block => {
                blocks::text_of(self.text, &lines(), self.name.needs)
            }
            _ if self.name.needs == Evidence::Random => Vec::new(),
            "" | "[" | "{" if is_block => blocks::random_values(&lines()),
            _ if rest.starts_with(['[', '{', '(']) => {
                let line = ahead(rest, 0, 2 * LONGEST_WORD).split([']', '}', ')', '\n']);
                blocks::random_values(
                    &line
                        .take(1)
                        .flat_map(|l| l[1..].split(','))
                        .collect::<Vec<_>>(),
                )
            }
            _ => Vec::new(),
        }
    }
}
