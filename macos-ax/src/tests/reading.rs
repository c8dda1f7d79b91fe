//! Tests of Markdown output, label files, and bug reports used as fixtures.

use std::{fs, path::Path};

use handoff_protocol::backend::Speaker;

use super::*;
use crate::{
    labels::{Label, Labels},
    outline,
    view::View,
};

const RICH: &str = "## Plan\n\nUse **one** `Mutex<T>` in snake_case, as 2 * 3 shows.\n\n[The docs](https://example.com/a)\n\n1. First\n   - inner\n2. Second\n\nShort\n\n```rust\nfn main() {\n\n    run(*x);\n}\n```\n\nThen\n\n```\nls\n```\n\n| Key | Value |\n| --- | --- |\n| a | `b` |";

#[tokio::test(start_paused = true)]
async fn a_reply_is_rebuilt_as_markdown() {
    let bench = Bench::new(AppKind::Current);
    bench.app.reply_with(RICH);
    assert_eq!(bench.ask(None, "?").await.1, RICH);
    for reply in ["`flush` blocks.", "```\nls\n```"] {
        bench.app.reply_with(reply);
        assert_eq!(bench.ask(None, "?").await.1, reply);
    }
    bench
        .app
        .reply_with("> a *b* _c_ <i> &amp; R&D [x](y) C:\\dir\n\n2024. A year\n\n##### no heading");
    let escaped = "\\> a \\*b\\* \\_c\\_ \\<i> \\&amp; R&D [x\\](y) C:\\dir\n\n2024\\. A year\n\n\\##### no heading";
    assert_eq!(bench.ask(None, "?").await.1, escaped);
}

#[tokio::test(start_paused = true)]
async fn a_report_holds_no_chat_text_and_loads_as_it_is() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        bench.app.add_chat("Work", &["Hello", "Hi"]);
        bench.app.add_chat("Divorce", &["Nightingale?", RICH]);
        bench.app.switch_to(0);
        let diagnosis = bench.backend.diagnose().await;
        assert_eq!(diagnosis.problem, None);
        for private in [
            "Divorce",
            "Nightingale",
            "Nightjar",
            "Mutex",
            "example.com",
            "\"Work\"",
        ] {
            assert!(!diagnosis.outline.contains(private), "{private}");
        }
        let report =
            format!("\u{feff}{}\nHandoff  0.1.0\n", diagnosis.outline).replace('\n', "\r\n");
        let view = View::new(outline::load(&report).unwrap(), Labels::built_in());
        let speakers: Vec<_> = view
            .messages
            .iter()
            .map(|message| message.speaker)
            .collect();
        assert_eq!(speakers, [Speaker::User, Speaker::Assistant]);
        assert_eq!((view.rows.len(), view.obstacle(|_| false)), (2, None));
        if std::env::var_os("UPDATE_FIXTURES").is_some() {
            fs::write(
                fixtures().join(format!("ready.synthetic-{kind}.txt")),
                diagnosis.outline,
            )
            .unwrap();
        }
    }
}

fn fixtures() -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

/// A file's name begins with its verdict: `ready`, or a reason such as `chat_busy`.
#[test]
fn each_fixture_gets_the_verdict_in_its_name() {
    let files: Vec<_> = fs::read_dir(fixtures())
        .unwrap()
        .map(|entry| entry.unwrap())
        .collect();
    assert!(files.len() >= 2);
    for file in files {
        let name = file.file_name().into_string().unwrap();
        let tree = outline::load(&fs::read_to_string(file.path()).unwrap()).expect(&name);
        let obstacle = View::new(tree, Labels::built_in()).obstacle(|_| false);
        let verdict = obstacle.map_or("ready".into(), |problem| {
            problem.reason.to_string().to_lowercase()
        });
        assert_eq!(name.split('.').next(), Some(&*verdict), "{name}");
    }
}

#[test]
fn labels_are_added_and_removed_however_the_file_was_saved() {
    let load = |bytes: &[u8]| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(file.path(), bytes).unwrap();
        Labels::load(file.path())
    };
    let text = "\u{feff}# mine\r\n\r\nChat-Composer = [' Frag ChatGPT ', '!Ask ChatGPT', '']\r\n";
    for bytes in [
        text.as_bytes().to_vec(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        assert_eq!(
            load(&bytes).unwrap().words(Label::ChatComposer),
            ["message chatgpt", "frag chatgpt"]
        );
    }
    let detail = |text: &str| load(text.as_bytes()).unwrap_err().detail;
    assert!(detail("\nsned = 'x'").contains("line 2: `sned` is none of chat_composer,"));
    assert!(detail("stop = 3").contains("line 1: expected a string or a list of strings"));
    assert!(detail("stop = '!x'").contains("`stop` has no `x` to remove"));
    assert!(
        <Label as strum::IntoEnumIterator>::iter()
            .all(|label| !Labels::built_in().words(label).is_empty())
    );
}
