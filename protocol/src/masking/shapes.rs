//! Credentials that are known by their own shape, or by what directly surrounds them.

use super::{Finding, Search, words};

struct Shape {
    kind: &'static str,
    /// Its first group is the credential.
    search: Search,
    is_real: fn(&str) -> bool,
}

/// A provider's key starts a word, also after an escape such as `\n` or `%3D`.
macro_rules! provider {
    ($kind:literal, $hints:expr, $pattern:literal) => {
        Shape {
            kind: $kind,
            search: Search::new(
                &$hints,
                concat!(r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2})(", $pattern, ")"),
            ),
            is_real: is_filled_in,
        }
    };
}

static SHAPES: [Shape; 24] = [
    provider!("Anthropic key", ["sk-ant-"], r"sk-ant-[\w-]{20,}"),
    provider!(
        "OpenAI key",
        ["sk-"],
        r"sk-(?:proj|svcacct|admin|None)-[\w-]{20,}|sk-[A-Za-z0-9]{20,}"
    ),
    provider!("OpenRouter key", ["sk-or-"], r"sk-or-v1-[0-9a-f]{32,}"),
    provider!(
        "GitHub token",
        ["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}"
    ),
    provider!(
        "GitLab token",
        ["glpat-", "gldt-", "glrt-", "glptt-", "glcbt-", "gloas-"],
        r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{20,}(?:\.\w{2}\.\w{9})?"
    ),
    provider!("AWS key", ["akia", "asia"], r"A[KS]IA[A-Z0-9]{16}\b"),
    provider!(
        "Google key",
        ["aiza", "gocspx-", "ya29."],
        r"AIza[\w-]{35,}|GOCSPX-[\w-]{20,}|ya29\.(?:\w\.)?[\w-]{20,}"
    ),
    provider!(
        "Slack token",
        ["xox", "xapp-"],
        r"(?:xox[abeprs]|xapp)-[0-9][A-Za-z0-9-]{16,}"
    ),
    provider!(
        "Stripe key",
        ["k_live_", "k_test_", "whsec_"],
        r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9+/]{24,}"
    ),
    provider!("npm token", ["npm_"], r"npm_[A-Za-z0-9]{36,}"),
    provider!("PyPI token", ["pypi-age"], r"pypi-AgE[\w-]{40,}"),
    provider!("Hugging Face token", ["hf_"], r"hf_[A-Za-z0-9]{34,}"),
    provider!("SendGrid key", ["sg."], r"SG\.[\w-]{22}\.[\w-]{43}"),
    provider!("JWT", ["eyj"], r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{8,}"),
    Shape {
        kind: "Slack webhook",
        search: Search::new(
            &["hooks.slack.com"],
            r"hooks\.slack\.com/services/T\w+/B\w+/(\w{20,})",
        ),
        is_real: is_filled_in,
    },
    Shape {
        kind: "URL password",
        search: Search::new(&["@"], r#"://[^\s/:?#\[\]"'`]*:([^\s/?,"'`\\]+)@[\w\[$<{]"#),
        is_real: |value| !words::is_placeholder(value),
    },
    Shape {
        kind: "URL token",
        search: Search::new(&["@"], r"https?://([\w-]{20,}):?@\w"),
        is_real: is_generated,
    },
    Shape {
        kind: "URL token",
        search: Search::new(
            &["sig=", "signature=", "key=", "auth="],
            r"[?&](?i:sig|(?:x-amz-|x-goog-)?signature|key|auth)=([\w%+/~-]{20,}=*)",
        ),
        is_real: is_generated,
    },
    Shape {
        kind: "connector secret",
        search: Search::new(&["/mcp"], r"/([0-9a-f]{64})/(?:desktop/)?mcp\b"),
        is_real: is_generated,
    },
    Shape {
        kind: "secret",
        search: Search::new(
            &[
                "-password ",
                "-token ",
                "-authtoken ",
                "-secret ",
                "-api-key ",
                "-apikey ",
            ],
            r#"\s--(?:[a-z]+-)?(?:password|(?:auth)?token|secret|api-?key) +["']?([\w+/=!@#%^~-]{8,})"#,
        ),
        is_real: is_generated,
    },
    Shape {
        kind: "password",
        search: Search::new(
            &["-u ", "--user "],
            r#"\s(?:-u|--user) +["']?[\w.@-]+:([^\s"'`\\/]{8,})"#,
        ),
        is_real: is_generated,
    },
    Shape {
        kind: "bearer token",
        search: Search::new(&["bearer "], r"\b(?i:bearer) +([\w.~+/-]{7,}[\w+/]=*)"),
        is_real: is_generated,
    },
    Shape {
        kind: "authorization header",
        search: Search::new(
            &["authorization"],
            r#"(?i:authorization["']?[ :=,]+["']?(?:basic|token)) +([\w+/-]{8,}=*)"#,
        ),
        is_real: |value| words::looks_generated(value) || value.ends_with('='),
    },
    Shape {
        kind: "password",
        search: Search::new(&["password>"], r"<\w*(?i:password)>([^<\s]{4,})</"),
        is_real: |value| !words::is_placeholder(value),
    },
];

fn is_generated(value: &str) -> bool {
    words::looks_generated(value) && !words::is_placeholder(value)
}

/// Not `sk-xxxxxxxx…`, nor `sk-ant-put-your-own-key-here`.
fn is_filled_in(key: &str) -> bool {
    let has_long_part = key.split(['-', '_']).any(|part| part.len() >= 16);
    (has_long_part || words::looks_generated(key)) && !key.to_lowercase().contains("xxxxxxxx")
}

pub(super) fn find(text: &str, lowercase: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    for shape in &SHAPES {
        let regex = shape.search.regex_for(lowercase).into_iter();
        let spans = regex
            .flat_map(|regex| regex.captures_iter(text.as_bytes()))
            .filter_map(|groups| Some(groups.get(1)?.range()))
            .filter(|span| text.get(span.clone()).is_some_and(shape.is_real));
        findings.extend(spans.map(|span| Finding {
            kind: shape.kind,
            span,
        }));
    }
    findings
}
