use std::os::unix::fs::PermissionsExt;

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::patch::{
    edit::update,
    grammar::{Operation, parse},
};

#[tokio::test]
async fn codexs_scenarios_pass() {
    let data =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/apply-patch-scenarios");
    let Ok(scenarios) = fs::read_dir(data) else {
        return say_skipped("../shared/data/apply-patch-scenarios is not there");
    };
    let scenarios: Vec<_> = scenarios
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
        .collect();
    assert_eq!(scenarios.len(), 20);
    for scenario in scenarios {
        let (bench, name) = (
            Bench::new(),
            scenario.file_name().unwrap().to_str().unwrap(),
        );
        for (path, bytes) in tree(&scenario.join("input")) {
            bytes.inspect(|bytes| bench.write(path.to_str().unwrap(), bytes));
        }
        let patch = fs::read_to_string(scenario.join("patch.txt")).unwrap();
        let outcome = bench.call("apply_patch", json!({ "patch": patch })).await;
        assert_eq!(
            outcome.is_err(),
            "005 006 007 008 009 012 013 015".contains(&name[..3]),
            "{name}: {outcome:?}"
        );
        let expected = if name.starts_with("015") {
            BTreeMap::new()
        } else {
            tree(&scenario.join("expected"))
        };
        assert_eq!(tree(&bench.root), expected, "{name}");
    }
}

fn edited(bytes: &[u8], chunks: &str) -> Result<Vec<u8>, String> {
    let patch = format!("*** Begin Patch\n*** Update File: a\n{chunks}\n*** End Patch");
    let [Operation::Update { chunks, .. }] = &parse(&patch)?[..] else {
        panic!()
    };
    update(bytes, chunks, "a", &Default::default()).map(|(bytes, _)| bytes)
}

#[test]
fn chunks_change_what_they_name_and_nothing_else() {
    let cases: [(&[u8], &str, &[u8]); 13] = [
        // A byte order mark and mixed line endings are kept.
        (
            b"\xef\xbb\xbfa\r\nb\nc\r\n",
            "-a\n+x\n b\n+y",
            b"\xef\xbb\xbfx\r\nb\ny\r\nc\r\n",
        ),
        (b"\xff\xfea\0\r\0\n\0", "-a\n+b", b"\xff\xfeb\0\r\0\n\0"),
        (b"caf\xe9\nb\nend", "-b\n+c", b"caf\xe9\nc\nend"),
        (b"a", " a\n+b", b"a\nb\n"),
        // A chunk with only added lines goes after its anchor, or at the end if it has none.
        (
            b"alpha\nbeta\ngamma\n",
            "@@ beta\n+new",
            b"alpha\nbeta\nnew\ngamma\n",
        ),
        (b"a\nb\n", "@@\n+last\n@@\n-a\n+first", b"first\nb\nlast\n"),
        (b"x\ny\nx\n", "-x\n+z\n*** End of File", b"x\ny\nz\n"),
        (b"x\nf\nx\n", "@@ f\n-x\n+z", b"x\nf\nz\n"),
        (b"x\nf\nx\n", "@@ f\n f\n-x\n+z", b"x\nf\nz\n"),
        (b" x\nx \nx\n", "-x\n+z", b" x\nx \nz\n"),
        (
            b"  \xe2\x80\x9cq\xe2\x80\x9d \nb\n",
            " \"q\"\n-b\n+c",
            b"  \xe2\x80\x9cq\xe2\x80\x9d \nc\n",
        ),
        (b"a\nb\n", "-a\r\n+c\r\n\r\n", b"c\nb\n"),
        (
            b"*** End Patch\nb\n",
            " *** End Patch\n-b",
            b"*** End Patch\n",
        ),
    ];
    for (before, chunks, after) in cases {
        assert_eq!(edited(before, chunks).as_deref(), Ok(after), "{chunks}");
    }
    for (chunks, why) in [
        ("@@ none\n+new", "Failed to find context 'none' in a"),
        ("@@\n-b\n@@\n-a", "Failed to find expected lines in a:\na"),
        ("-a\n*** End of File", "Failed to find expected lines"),
        ("@@ -1,2 +1,2 @@\n-a", "no line numbers"),
        ("@@ a\n@@ none\n-b", "Failed to find context 'none' in a"),
        ("*** Move to: b", "the update is empty"),
        ("@@\na", "starts with a space"),
    ] {
        assert_has(&edited(b"a\nb\n", chunks).unwrap_err(), why);
    }
}

#[test]
fn f30_each_anchor_narrows_the_one_before() {
    let class = |name: &str, run: &str, stop: &str| {
        format!(
            "class {name}:\n    def run(self):\n        {run}\n    def stop(self):\n        {stop}\n"
        )
    };
    let file = |run, stop| {
        class("A", "x", "x")
            + &class("B", run, stop)
            + "class C:\n    def go(self):\n        x\ndef run(self):\n        x\n"
    };
    let change = "-        x\n+        y";
    for (chunks, after) in [
        (
            format!("@@ class B:\n@@     def run(self):\n{change}"),
            file("y", "x"),
        ),
        (
            format!("@@\n@@ class B:\n@@ def run(self):\n{change}"),
            file("y", "x"),
        ),
        (
            format!("@@ class B:\n@@ def stop(self):\n{change}"),
            file("x", "y"),
        ),
        (
            format!(
                "@@ class B:\n@@ def run(self):\n{change}\n@@ class B:\n@@ def stop(self):\n{change}"
            ),
            file("y", "y"),
        ),
    ] {
        assert_eq!(
            edited(file("x", "x").as_bytes(), &chunks),
            Ok(after.into()),
            "{chunks}"
        );
    }
    let in_next_class = format!("@@ class B:\n@@ def go(self):\n{change}");
    let refusal = edited(file("x", "x").as_bytes(), &in_next_class).unwrap_err();
    assert_has(&refusal, "Failed to find context 'def go(self):'");
}

#[tokio::test]
async fn f28_a_patch_never_mixes_two_encodings() {
    let bench = Bench::new();
    let before = b"// Gr\xf6\xdfe \xe4ndern\r\nshow('x');\r\n";
    bench.write("a.js", before);
    let update = "*** Update File: a.js\n // Größe ändern\n-show('x');";
    for new in ["show('Öffnen');", "show('日本');"] {
        let refusal = bench.patch(&format!("{update}\n+{new}")).await.unwrap_err();
        assert_has(&refusal, "only guessed as windows-1252");
        assert_eq!(bench.bytes("a.js"), before);
    }
    let done = bench.patch(&format!("{update}\n+show('öffnen');")).await;
    assert_has(&done.unwrap().output.text(), "guessed as windows-1252");
    assert_eq!(
        bench.bytes("a.js"),
        b"// Gr\xf6\xdfe \xe4ndern\r\nshow('\xf6ffnen');\r\n"
    );
    assert_has(
        &edited(b"\xef\xbb\xbfa\n\xff\n", "-a").unwrap_err(),
        "not valid UTF-8",
    );
}

#[tokio::test]
async fn w2_a_move_onto_itself_keeps_the_file() {
    let bench = Bench::new();
    bench.write("a.txt", "0\n");
    bench.link("alias", "a.txt");
    for (number, target) in ["a.txt", "/project/a.txt", "alias"].into_iter().enumerate() {
        bench
            .patch(&format!(
                "*** Update File: a.txt\n*** Move to: {target}\n-{number}\n+{}",
                number + 1
            ))
            .await
            .unwrap();
    }
    assert_eq!(bench.bytes("a.txt"), b"3\n");
    bench
        .patch("*** Update File: a.txt\n*** Move to: A.TXT\n 3")
        .await
        .unwrap();
    assert_eq!(bench.bytes("A.TXT"), b"3\n");
}

#[tokio::test]
async fn undo_restores_bytes_modes_links_and_folders_unless_they_have_changed() {
    let bench = Bench::new();
    bench.write("run.sh", "old\n");
    bench.write("data.bin", b"\0\xff");
    bench.link("link", "run.sh");
    fs::hard_link(bench.outside.join("private.txt"), bench.root.join("hard")).unwrap();
    fs::set_permissions(bench.root.join("run.sh"), fs::Permissions::from_mode(0o751)).unwrap();
    let mode = |path: &str| {
        bench
            .root
            .join(path)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    let before = (tree(&bench.root), tree(&bench.outside));

    let patch = "*** Delete File: link\n*** Delete File: data.bin\n*** Update File: run.sh\n*** Move to: bin/deep/run.sh\n-old\n+new\n*** Add File: hard\n+ours";
    let done = bench.patch(patch).await.unwrap();
    assert!(done.output.text().ends_with(
        "Success. Updated the following files:\nA hard\nM bin/deep/run.sh\nD link\nD data.bin\n"
    ));
    assert_eq!(
        (mode("bin/deep/run.sh"), tree(&bench.outside)),
        (0o751, before.1.clone())
    );

    let undo = || {
        bench
            .workbench
            .patches
            .undo(done.patch.as_ref().unwrap())
            .map_err(|error| error.message)
    };
    bench.write("hard", "the user's\n");
    let changed = tree(&bench.root);
    assert_has(&undo().unwrap_err(), "Nothing was undone");
    assert_eq!(tree(&bench.root), changed);
    bench.write("hard", "ours\n");
    assert_eq!(undo().unwrap().len(), 5);
    assert_eq!((tree(&bench.root), mode("run.sh")), (before.0, 0o751));
    assert_has(&undo().unwrap_err(), "undone already");
    assert_has(
        &bench
            .patch("*** Add File: x/y\n+1\n*** Add File: x\n+2")
            .await
            .unwrap_err(),
        "both a file and the folder",
    );
}

/// Lines that resemble the patch format's own, which are the likeliest to be misread.
const AWKWARD: &str = "(@@|\\*\\*\\* End Patch|\\*\\*\\* Add File: x|[-+ \t]|é|—|)";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_generated_edit_gives_exactly_the_edited_bytes(
        steps in prop::collection::vec((0..6u8, AWKWARD), 1..40),
        ending in prop::sample::select(vec!["\n", "\r\n"]),
        mark in prop::sample::select(vec!["", "\u{feff}"]),
        context in 1..4usize,
    ) {
        let (mut old, mut new) = (vec!["top".to_owned()], vec!["top".to_owned()]);
        for (number, (fate, text)) in steps.iter().enumerate() {
            let line = format!("{text}{number}");
            old.extend((*fate != 0).then(|| line.clone()));
            new.extend((*fate != 1).then_some(line));
        }
        prop_assume!(old != new);
        let file = |lines: &[String], ending: &str| lines.iter().map(|line| format!("{line}{ending}")).collect::<String>();
        let diff = similar::TextDiff::from_lines(file(&old, "\n"), file(&new, "\n")).unified_diff().context_radius(context).to_string();
        let chunks: Vec<_> = diff.lines().map(|line| if line.starts_with("@@") { "@@" } else { line }).collect();
        let [before, after] = [old, new].map(|lines| format!("{mark}{}", file(&lines, ending)).into_bytes());
        prop_assert_eq!(edited(&before, &chunks.join("\n")), Ok(after));
    }

    #[test]
    fn any_text_gives_a_result_or_an_error_and_context_alone_changes_nothing(
        lines in prop::collection::vec("(@@|@@ a|\\*\\*\\* End of File|\\*\\*\\* Move to: b|[-+ ]?[ab é]?)\r?", 0..10),
        bytes in prop::collection::vec(prop::sample::select(b"ab \r\n\xff\xfe\0".to_vec()), 0..12),
    ) {
        if let Ok(after) = edited(&bytes, &lines.join("\n")) {
            prop_assert!(after == bytes || lines.iter().any(|line| line.starts_with(['+', '-'])));
        }
    }
}

#[tokio::test]
async fn a_path_through_a_link_that_the_patch_deleted_is_refused() {
    let bench = Bench::new();
    bench.write("real/a", "kept\n");
    bench.link("lib", "real");
    assert_has(
        &bench
            .patch("*** Delete File: lib\n*** Add File: lib/a\n+x")
            .await
            .unwrap_err(),
        "use two",
    );
    assert_eq!(bench.bytes("lib/a"), b"kept\n");
    assert_has(
        &edited(b"a\n", &format!("-none{}", "\n".repeat(200_000))).unwrap_err(),
        "Failed to find",
    );
}
