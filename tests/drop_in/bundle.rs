//! `handoff bundle`.

use std::{collections::BTreeMap, fs, io};

use crate::support::{Rig, assert_has};

fn unzipped(rig: &Rig, name: &str) -> BTreeMap<String, String> {
    let mut zip = zip::ZipArchive::new(fs::File::open(rig.workspace.join(name)).unwrap()).unwrap();
    let count = zip.len();
    let entry = |index| {
        let file = zip.by_index(index).unwrap();
        (file.name().to_owned(), io::read_to_string(file).unwrap())
    };
    (0..count).map(entry).collect()
}

#[tokio::test]
async fn the_zip_holds_what_ask_would_attach() {
    let rig = Rig::new();
    rig.write(".gitignore", "target\n");
    rig.write("src/ghi-chú.rs", "one\n");
    rig.git(&["init", "-q"]).await;
    rig.git(&["add", "."]).await;
    rig.git(&["commit", "-qm", "First"]).await;
    rig.write("src/ghi-chú.rs", "password = \"Tr0ub4dor-and-3\"\n");
    for path in ["target/built.rs", ".env", "notes.snap"] {
        rig.write(path, "text");
    }
    rig.write("logo.png", b"\x89PNG\0\0");

    let run = rig.run(&["bundle", "!*.snap", "--diff"]).await.ok();
    assert_eq!(run.stdout, "workspace.zip\n");
    for part in ["Masked:", "Skipped: .env", "Skipped: logo.png"] {
        assert_has(&run.stderr, part);
    }
    let zip = unzipped(&rig, "workspace.zip");
    assert!(
        zip.keys().eq([
            "changes.diff",
            "workspace/.gitignore",
            "workspace/src/ghi-chú.rs"
        ]),
        "{zip:?}"
    );
    assert_eq!(
        zip["workspace/src/ghi-chú.rs"],
        "password = \"[REDACTED]\"\n"
    );
    assert_has(&zip["changes.diff"], "+password = \"[REDACTED]\"");
    assert_eq!(rig.daemon(), None);
}

#[tokio::test]
async fn a_refusal_leaves_the_folder_as_it_was() {
    let rig = Rig::new();
    for path in ["a.rs", "payroll/b.rs", "server.pem", "out.zip"] {
        rig.write(path, "mine");
    }
    rig.run(&["bundle", "a.rs", "-o", "out.zip"])
        .await
        .fails(1, "--force");
    rig.run(&["bundle", "server.pem"])
        .await
        .fails(1, "a key or credentials file");
    assert_eq!(
        rig.run(&["bundle", "a.rs", "--dry-run"]).await.ok().stdout,
        "workspace/a.rs\n"
    );
    rig.set("chat.deny", vec!["payroll"]);
    rig.run(&["bundle"]).await.fails(1, "chat.deny");
    assert_eq!(fs::read_dir(&rig.workspace).unwrap().count(), 4);
    assert_eq!(fs::read(rig.workspace.join("out.zip")).unwrap(), b"mine");

    rig.run(&["bundle", "a.rs", "-o", "out.zip", "--force"])
        .await
        .ok();
    assert_eq!(unzipped(&rig, "out.zip")["workspace/a.rs"], "mine");
}
