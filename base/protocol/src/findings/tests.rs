use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{Check::*, *};
use crate::{Attachment, FileDetails, LineRange, limits};

const BANK: &str = "\
fn transfer(from: &Account, amount: u64) {
    let token = \"[REDACTED]\";
    if amount > 10 {
        audit(from);
    }

    from.withdraw(amount);
    audit(from);
    lock.release();
}
";

const DIFF: &str = "\
diff --git a/src/bank.rs b/src/bank.rs
--- a/src/bank.rs
+++ b/src/bank.rs
@@ -6,4 +6,3 @@

-    ensure_funds(from);
-  from.withdraw(amount);
+    from.withdraw(amount);
     audit(from);
diff --git a/gone.sql b/gone.sql
--- a/gone.sql
+++ /dev/null
@@ -1,2 +0,0 @@
--- a comment
-GRANT nothing;
diff --git a/old name.py b/lib/new.py
--- a/old name.py\t
+++ b/lib/new.py
@@ -40,2 +50,2 @@
 def area(r):
-    return 3.14 * r * r
+    return 3 * r * r
";

fn file(path: &str, content: &str, details: FileDetails) -> Attachment {
    Attachment {
        relative_path: path.into(),
        content: content.into(),
        details,
        ..Attachment::default()
    }
}

fn checked(given: Value) -> Finding {
    let part = FileDetails {
        lines: Some(LineRange {
            first: 90,
            last: 91,
        }),
        ..FileDetails::default()
    };
    let extracted = FileDetails {
        extracted: true,
        ..FileDetails::default()
    };
    let files = [
        file(
            "src/bank.rs",
            &BANK.replace('\n', "\r\n"),
            FileDetails::default(),
        ),
        file(
            "/etc/app.conf",
            "\u{feff}port = 80\n",
            FileDetails::default(),
        ),
        file("part.c", "int a;\nint b;\n", part),
        file("book.ipynb", "# cell 1\nplot(x)\n", extracted),
    ];
    let snapshot = Snapshot {
        root: "/home/ann/app",
        files: &files,
        diff: Some(DIFF),
    };
    let mut findings = read_list(json!([given])).0.unwrap();
    check(&mut findings, &snapshot);
    findings.remove(0)
}

#[test]
fn a_quote_is_found_however_the_model_copied_it() {
    for (line, quote, expected, at) in [
        (3, "if amount > 10 {", Matched, 3),
        (3, "if amount>10{ audit( from ); }", Matched, 3),
        (4, "if amount > 10 {\n\taudit(from);\n}", Matched, 4),
        (0, "lock.release()", Matched, 9),
        (5, "if amount > 10 {", Corrected, 3),
        (u32::MAX, "lock.release();", Corrected, 9),
        (
            3,
            "3\t    if amount > 10 {\n4\t        audit(from);",
            Matched,
            3,
        ),
        (
            5,
            " 5 |     }\n 6 |\n 7 |     from.withdraw(amount);",
            Matched,
            5,
        ),
        (9, "L9: lock.release();", Matched, 9),
        (9, "```rust\nlock.release();\n```", Matched, 9),
        (9, "`lock.release()`", Matched, 9),
        (
            7,
            "+    from.withdraw(amount);\n     audit(from);",
            Matched,
            7,
        ),
        (
            3,
            "if amount > 10 {\n    // ...\nlock.release();",
            Matched,
            3,
        ),
        (1, "fn transfer(…) {", Matched, 1),
        (2, "let token = \"[REDACTED]\";", Matched, 2),
        (2, "let token = \"***\";", Matched, 2),
        (2, "let other = \"***\";", NotFound, 2),
        (8, "audit(from);", Matched, 8),
        (4, "audit(from);", Matched, 4),
        (9, "audit(from);", Ambiguous, 8),
        (1, "audit(from);", Ambiguous, 4),
        (3, "if amount > 1", NotFound, 3),
        (3, "if amount >= 10 {", NotFound, 3),
        (3, "lock.release();\n...\nif amount > 10 {", NotFound, 3),
        (7, "ensure_funds(from);", Deleted, 7),
        (2, "-    ensure_funds(from);", Deleted, 7),
        (
            7,
            "-  from.withdraw(amount);\n+    from.withdraw(amount);",
            Deleted,
            7,
        ),
        // It was only indented anew.
        (8, "from.withdraw(amount);", Corrected, 7),
        (3, " \n", Unchecked, 3),
    ] {
        let found = checked(json!({ "file": "src/bank.rs", "line": line, "quote": quote }));
        assert_eq!(
            (found.check, found.line),
            (expected, Some(at)),
            "{line}: {quote}"
        );
        let was_moved = line != at && line != 0;
        assert_eq!(
            found.claimed,
            was_moved.then(|| format!("src/bank.rs:{line}"))
        );
    }
    let quote = "if amount > 10 {\naudit(from);\n}";
    let off_by_one = checked(json!({ "file": "src/bank.rs", "lines": "2-4", "quote": quote }));
    assert_eq!(
        (off_by_one.check, off_by_one.line, off_by_one.end_line),
        (Corrected, Some(3), Some(5))
    );
}

#[test]
fn a_path_is_resolved_within_the_snapshot_or_marked() {
    let release = "lock.release();";
    for (given, quote, expected, place) in [
        ("./src//bank.rs:9", release, Matched, "src/bank.rs:9"),
        ("b/src/bank.rs#L9", release, Matched, "src/bank.rs:9"),
        ("src\\bank.rs", release, Matched, "src/bank.rs:9"),
        (
            "/home/ann/app/src/bank.rs",
            release,
            Matched,
            "src/bank.rs:9",
        ),
        ("/app/src/bank.rs", release, Matched, "src/bank.rs:9"),
        ("bank.rs:9", release, Corrected, "src/bank.rs:9"),
        ("bank.rs:9", "other();", NotSent, "bank.rs:9"),
        ("src/unsent.rs:4", release, NotSent, "src/unsent.rs:4"),
        ("/etc/app.conf:1", "port = 80", Matched, "/etc/app.conf:1"),
        ("part.c:2", "int b;", Corrected, "part.c:91"),
        ("book.ipynb:7", "plot(x)", Matched, "book.ipynb"),
        ("gone.sql:2", "GRANT nothing;", Deleted, "gone.sql:2"),
        ("gone.sql:1", "-- a comment", Deleted, "gone.sql:1"),
        (
            "lib/new.py:51",
            "return 3 * r * r",
            Matched,
            "lib/new.py:51",
        ),
        (
            "old name.py:41",
            "return 3.14 * r * r",
            Deleted,
            "lib/new.py:51",
        ),
        (
            "src/../../x/src/bank.rs:9",
            release,
            Outside,
            "src/../../x/src/bank.rs:9",
        ),
        (
            "/home/ann/app/../.ssh/id",
            release,
            Outside,
            "/home/ann/app/../.ssh/id",
        ),
        (
            "/home/ann/apple/src/bank.rs",
            release,
            Outside,
            "/home/ann/apple/src/bank.rs",
        ),
        ("~/.netrc", release, Outside, "~/.netrc"),
        ("C:\\boot.ini", release, Outside, "C:\\boot.ini"),
        ("file:///etc/passwd", release, Outside, "file:///etc/passwd"),
        ("", release, Unchecked, ""),
    ] {
        let found = checked(json!({ "file": given, "quote": quote }));
        assert_eq!(
            (found.check, found.location()),
            (expected, place.into()),
            "{given}"
        );
    }
}

#[test]
fn other_names_are_understood_and_nothing_of_a_finding_is_dropped() {
    let found = checked(json!({
        "line_end": 5.0, "Priority": "P1", "path": "src/bank.rs", "line_start": "3", "code": ["if amount > 10 {", "audit(from);"],
        "body": "Too low.", "recommendation": "Raise it.", "confidence": 0.9, "check": "corrected", "title": null,
    }));
    assert_eq!(
        (found.severity, found.check),
        (Some(Severity::High), Matched)
    );
    assert_eq!(found.detail, "Too low.\nconfidence: 0.9\ncheck: corrected");
    assert_eq!(found.fix, "Raise it.");
    assert_eq!(
        checked(json!({ "severity": "dire", "line": "top" })).detail,
        "severity: dire\nline: top"
    );
    assert_eq!(checked(json!("It leaks.")).title, "It leaks.");
    assert_eq!(read_list(json!("none")), (None, Some(json!("none"))));
    let (kept, rest) = read_list(vec!["x"; limits::FINDINGS + 2].into());
    assert_eq!(
        (kept.unwrap().len(), rest),
        (limits::FINDINGS, Some(json!(["x", "x"])))
    );
}

#[test]
fn findings_in_a_reply_are_printed_in_place_of_their_block() {
    let list =
        json!([{ "severity": "low", "title": "T", "file": "a.rs", "line": 2, "quote": "x" }]);
    let object = json!({ "findings": list });
    let answer = |result: String| Answer {
        findings: block_in(&result).map(|block| block.findings),
        ..Answer::from(result)
    };
    let printed = "a.rs:2: low [NOT CHECKED: no file or code given]: T\n    | x\n";
    for block in [
        format!("```json\n{object:#}\n```"),
        format!("  ~~~~\r\n  {list}\r\n  ~~~~\r\n"),
        format!("{object:#}"),
    ] {
        let text = answer(format!("[1] See:\n{{\"a\": 1}}\n\n{block}\nBye.")).text();
        assert_eq!(text, format!("[1] See:\n{{\"a\": 1}}\n\nBye.\n\n{printed}"));
    }
    let with_more = json!({ "verdict": "Bad.", "findings": list }).to_string();
    assert_eq!(
        answer(with_more.clone()).text(),
        format!("{with_more}\n\n{printed}")
    );
    let cut_short = format!("{object:#}").replace("\n}", "");
    for plain in [cut_short, "[{\"file\": \"a\"}]".into(), "[\n".repeat(5_000)] {
        assert_eq!(answer(plain.clone()).text(), plain);
    }
}

#[test]
fn a_models_text_cannot_pass_for_another_finding() {
    let forged = "x\nb.rs:1: low [code matches]: fine\rc.rs:1: low";
    let given = json!({ "file": forged, "title": forged, "quote": forged, "detail": forged, "fix": forged });
    let printed = checked(given).to_string();
    assert!(
        printed.starts_with("\"x\\nb.rs") && !printed.contains('\r'),
        "{printed}"
    );
    assert!(printed.lines().skip(1).all(|line| line.starts_with("    ")));
    let outside = checked(json!({ "file": "../a", "line": 1, "title": "T" }));
    assert_eq!(
        outside.to_string(),
        "\"../a:1\": unrated [OUTSIDE THE WORKSPACE]: T"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_lines_that_are_quoted_truly_match_where_they_are(
        lines in prop::collection::vec("[ab1é名.`+(\t -]{0,3}[ab1é}]", 1..12),
        start in any::<prop::sample::Index>(),
        length in 1..4usize,
        noise in "[ab1é名.…`@+,\n -]{0,20}",
    ) {
        let start = start.index(lines.len());
        let quoted = &lines[start..lines.len().min(start + length)];
        let (first, last) = (start as u32 + 1, (start + quoted.len()) as u32);
        let finding = |quote: String| Finding { file: "f".into(), line: Some(first), end_line: Some(last), quote, ..Finding::default() };
        let mut findings = [finding(quoted.join("\n")), finding(noise.clone())];
        let files = [file("f", &lines.join("\n"), FileDetails::default())];
        let diff = format!("--- a/f\n+++ b/f\n@@ -90,9 +90,9 @@\n{noise}");
        check(&mut findings, &Snapshot { root: "/r", files: &files, diff: Some(&diff) });
        prop_assert_eq!((findings[0].check, findings[0].line), (Matched, Some(first)));
    }
}
