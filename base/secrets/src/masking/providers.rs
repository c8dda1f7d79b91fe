//! Keys and tokens that are known by their own shape, wherever they stand.

use super::{search::Search, shapes::Shape, words};

/// A provider's key starts a word, also after an escape such as `\n` or `%3D`.
macro_rules! provider {
    ($kind:literal, $hints:expr, $pattern:expr) => {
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

pub(super) static PROVIDERS: [Shape; 16] = [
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
    provider!(
        "token",
        [
            "_v1_",
            "shpat_",
            "shpss_",
            "shpca_",
            "shppa_",
            "sq0atp-",
            "sq0csp-",
            "hvs.",
            "hvb.",
            "dckr_pat_",
            "glsa_",
            "glc_",
            "lin_api_",
            "ntn_",
            "pmak-",
            "pul-",
            "rubygems_",
            "sbp_",
            "sb_secret_",
            "sntrys_",
            "sntryu_",
            "gsk_",
            "xai-",
            "pplx-",
            "tskey-",
            "atatt3",
            "pscale_",
            "nfp_",
            "figd_",
            "nrak-",
            "xkeysib-",
            "akcp",
            "lsv2_",
            "pcsk_",
            "dp.st.",
            "dp.pt.",
            ".atlasv1."
        ],
        concat!(
            r"(?:do[opr]_v1_|shp(?:at|ss|ca|pa)_|sq0(?:atp|csp)-|hv[sb]\.|dckr_pat_|glsa_|glc_",
            r"|lin_api_|ntn_|PMAK-|pul-|rubygems_|sbp_|sb_secret_|sntry[su]_|gsk_|xai-|pplx-|tskey-",
            r"|ATATT3|pscale_(?:pw|tkn)_|nfp_|figd_|NRAK-|xkeysib-|AKCp|lsv2_|pcsk_",
            r"|dp\.[sp]t\.(?:\w+\.)?|[A-Za-z0-9]{14}\.atlasv1\.)[\w+=-]{24,}",
        )
    ),
    provider!(
        "private key",
        ["age-secret-"],
        r"AGE-SECRET-KEY-1[A-Z0-9]{58}"
    ),
];

/// Skips placeholders such as `sk-xxxxxxxx…` and `sk-ant-put-your-own-key-here`.
pub(super) fn is_filled_in(key: &str) -> bool {
    let has_long_part = key.split(['-', '_']).any(|part| part.len() >= 16);
    (has_long_part || words::looks_generated(key)) && !key.to_lowercase().contains("xxxxxxxx")
}
