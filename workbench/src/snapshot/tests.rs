//! Snapshots, lists and undos on real folders, with the real git.

#![allow(clippy::unwrap_used)]

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use handoff_protocol::{changes::Omission, limits};
use handoff_settings::{Home, Kept};
use tokio::sync::watch;

use super::{Snapshots, Step, has_uncommitted_work};
use crate::tests::tree;

struct Folder {
    snapshots: Snapshots,
    path: PathBuf,
    top: tempfile::TempDir,
}

type State = BTreeMap<PathBuf, (u32, Option<Vec<u8>>)>;

fn sh(folder: &Path, script: &str) {
    let output = (Command::new("sh").args(["-ec", script]).current_dir(folder))
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
}

impl Folder {
    fn with(script: &str) -> Self {
        let top = tempfile::tempdir().unwrap();
        let path = top.path().canonicalize().unwrap().join("project");
        fs::create_dir(&path).unwrap();
        sh(&path, script);
        let settings = watch::Sender::new(Arc::default()).subscribe();
        Self {
            snapshots: Snapshots::new(Home::new(top.path().join("home")), settings),
            path,
            top,
        }
    }

    fn state(&self) -> State {
        let mode = |path: &Path| self.path.join(path).symlink_metadata().unwrap().mode();
        let entries = tree(&self.path).into_iter();
        entries
            .map(|(path, bytes)| (path.clone(), (mode(&path), bytes)))
            .collect()
    }

    fn step(&self, script: &str) -> Step {
        let before = self.snapshots.record(&self.path, &[], true).unwrap();
        sh(&self.path, script);
        Step {
            before,
            after: self.snapshots.record(&self.path, &[], true).unwrap().id,
            named: Vec::new(),
            only: None,
            except: Vec::new(),
        }
    }

    fn list(&self, steps: &[Step]) -> Vec<String> {
        let files = self.snapshots.changes(&self.path, "", steps).unwrap();
        files.iter().map(ToString::to_string).collect()
    }

    fn undo(&self, steps: &[Step]) {
        let plan = self.snapshots.plan_undo(&self.path, steps).unwrap();
        assert_eq!(plan.conflicts(), [""; 0]);
        plan.apply().unwrap();
    }

    fn conflicts(&self, steps: &[Step]) -> Vec<String> {
        let plan = self.snapshots.plan_undo(&self.path, steps).unwrap();
        plan.conflicts()
    }

    fn stored_bytes(&self) -> usize {
        let store = self.snapshots.home.path(Kept::Snapshots);
        tree(&store)
            .into_values()
            .flatten()
            .map(|bytes| bytes.len())
            .sum()
    }
}

#[test]
fn every_kind_of_entry_comes_back_and_the_repository_is_untouched() {
    let folder = Folder::with(
        r#"git init -q; printf 'local.db\n' > .gitignore; printf '* text eol=crlf ident\n' > .gitattributes
        printf 'a\r\n$Id$\n' > text; printf '\0\1' > local.db; echo k > key; chmod 600 key
        echo x > run; chmod 750 run; ln -s nowhere link; mkdir -p empty/deep swap private; chmod 700 private
        echo 1 > swap/in; echo 2 > turn; echo 3 > 'a "b"
c\ é'; git init -q nested; echo 4 > nested/file; mkfifo pipe; git add .gitignore"#,
    );
    fs::remove_file(folder.path.join("pipe")).unwrap();
    let original = folder.state();
    let step = folder.step(
        "rm -r local.db key link empty swap turn private a* nested/file; echo more >> text; chmod 644 run
        echo now > swap; mkdir -p turn new/sub; echo 5 > turn/in; ln -s text new/sub/link; chmod 555 new",
    );
    assert_eq!(
        folder.list(std::slice::from_ref(&step)),
        [
            "deleted a \"b\"\u{fffd}c\\ é (+0 -1)",
            "deleted key (+0 -1)",
            "deleted link (+0 -1)",
            "deleted local.db (binary)",
            "deleted nested/file (+0 -1)",
            "added new/sub/link (+1 -0)",
            "changed run (+0 -0)",
            "added swap (+1 -0)",
            "deleted swap/in (+0 -1)",
            "changed text (+1 -0)",
            "deleted turn (+0 -1)",
            "added turn/in (+1 -0)",
        ]
    );
    folder.undo(&[step]);
    assert_eq!(folder.state(), original);
}

#[test]
fn the_patch_holds_only_the_steps_and_git_applies_it() {
    let folder = Folder::with("seq 30 > f; printf '\\0a' > bin; printf 'caf\\351\\n' > latin");
    let edit = |from: &str, to: &str| format!("sed 's/^{from}$/{to}/' f > g; mv g f");
    let first = folder.step(&(edit("2", "chat") + "; printf '\\0b' > bin; echo x >> latin"));
    sh(&folder.path, &(edit("15", "user") + "; echo mine > own"));
    let steps = [
        first,
        folder.step(&(edit("28", "chat") + "; echo n > new; chmod +x new")),
    ];
    assert_eq!(
        folder.list(&steps),
        [
            "changed bin (binary)",
            "changed f (+2 -2)",
            "changed latin (+1 -0)",
            "added new (+1 -0)"
        ]
    );
    let (worked, patch) = (folder.state(), folder.top.path().join("patch"));
    fs::write(
        &patch,
        folder.snapshots.patch(&folder.path, "", &steps).unwrap(),
    )
    .unwrap();
    folder.undo(&steps);
    let text = fs::read_to_string(folder.path.join("f")).unwrap();
    assert!(text.contains("user") && !text.contains("chat"), "{text}");
    sh(&folder.path, "git apply ../patch");
    assert_eq!(folder.state(), worked);
}

#[test]
fn what_cannot_be_merged_is_a_conflict_whose_saved_copy_can_be_written_out() {
    let folder = Folder::with(
        "echo 1 > same; printf '\\0' > bin; echo 1 > gone; mkdir d; echo 1 > d/f; echo 1 > was",
    );
    let steps = [folder
        .step("echo 2 > same; printf '\\0\\0' > bin; rm -r gone d was; echo 2 > new; mkdir was")];
    sh(
        &folder.path,
        "echo 3 | tee same gone new d was/mine; printf '\\0\\1' > bin",
    );
    assert_eq!(
        folder.conflicts(&steps),
        ["bin", "d/f", "gone", "new", "same", "was"]
    );
    let plan = folder.snapshots.plan_undo(&folder.path, &steps).unwrap();
    let saved = folder.top.path().join("saved");
    plan.save_copies(&saved).unwrap();
    assert_eq!(fs::read(saved.join("d/f")).unwrap(), b"1\n");
    assert_eq!(tree(&saved).len(), 6);
    assert!(
        plan.save_copies(&saved)
            .unwrap_err()
            .message
            .contains("not empty")
    );
}

#[test]
fn the_users_file_keeps_a_new_folder_and_the_users_mode_stays() {
    let folder = Folder::with("echo 1 > f");
    let steps = [folder.step("echo 2 > f; mkdir -p a/b a/c; echo 1 > a/b/chat")];
    sh(&folder.path, "chmod 700 f; echo 1 > a/b/mine");
    folder.undo(&steps);
    let state = folder.state();
    assert_eq!(
        Vec::from_iter(state.keys()),
        ["a", "a/b", "a/b/mine", "f"].map(Path::new)
    );
    assert_eq!(state[Path::new("f")], (0o100_700, Some("1\n".into())));
}

#[test]
fn only_a_large_ignored_folder_is_left_out_and_crossing_the_limit_loses_nothing() {
    let folder = Folder::with(
        "git init -q; printf 'deps/\\ncache/\\n' > .gitignore; mkdir deps cache; echo 1 | tee deps/tracked deps/other cache/old
        git add -f deps/tracked",
    );
    let grow = |name: &str| {
        let file = fs::File::create(folder.path.join(name)).unwrap();
        file.set_len(limits::IGNORED_FOLDER_BYTES + 1).unwrap();
    };
    grow("deps/big");
    let left_out = folder.snapshots.survey(&folder.path).unwrap();
    assert_eq!(
        Vec::from_iter(left_out.iter().map(ToString::to_string)),
        ["deps/"]
    );

    let mut step = folder.step("rm deps/big deps/tracked; echo 2 > cache/old");
    grow("cache/big");
    step.after = folder.snapshots.record(&folder.path, &[], true).unwrap().id;
    let steps = [step];
    assert_eq!(
        folder.list(&steps),
        [
            "changed cache/old (+1 -1)",
            "deleted deps/tracked (+0 -1)",
            "changed cache/ (no copy)"
        ]
    );
    folder.undo(&steps);
    for name in ["cache/old", "deps/tracked", "deps/other"] {
        assert_eq!(fs::read(folder.path.join(name)).unwrap(), b"1\n", "{name}");
    }
    assert!(folder.stored_bytes() < 100_000);
}

#[test]
fn a_file_that_is_too_large_is_named_and_never_replaced() {
    let folder = Folder::with("echo 1 > grows");
    let mut step = folder.step("true");
    for name in ["grows", "huge"] {
        fs::File::create(folder.path.join(name))
            .unwrap()
            .set_len(5 << 30)
            .unwrap();
    }
    let after = folder.snapshots.record(&folder.path, &[], true).unwrap();
    assert!((after.left_out.iter()).all(|left| left.why == Omission::TooLarge && !left.ignored));
    step.after = after.id;
    let steps = [step];
    assert_eq!(
        folder.list(&steps),
        ["changed grows (no copy)", "added huge (no copy)"]
    );
    assert_eq!(folder.conflicts(&steps), ["grows"]);
    fs::remove_file(folder.path.join("grows")).unwrap();
    let plan = folder.snapshots.plan_undo(&folder.path, &steps).unwrap();
    assert_eq!(
        (plan.files(), plan.without_copy()),
        (vec!["grows".into()], vec!["huge".into()])
    );
}

#[test]
fn a_change_that_keeps_size_and_time_is_seen_and_a_lost_cache_costs_nothing() {
    let folder = Folder::with("echo 1 > f; touch -t 202001010000 f");
    let step = folder.step("echo 2 > f; touch -t 202001010000 f");
    assert_eq!(
        folder.list(std::slice::from_ref(&step)),
        ["changed f (+1 -1)"]
    );
    let cache = folder
        .snapshots
        .location(&folder.path)
        .join("handoff-cache");
    fs::write(&cache, &fs::read(&cache).unwrap()[..80]).unwrap();
    assert_eq!(folder.step("true").after, step.after);
}

#[test]
fn the_store_grows_by_what_changed_and_gives_the_room_back() {
    let folder = Folder::with("head -c 300000 /dev/urandom > kept");
    let first = folder.step("echo 1 > small");
    let one_copy = folder.stored_bytes();
    folder.step("echo 2 > small; cp kept twin");
    assert!(folder.stored_bytes() < one_copy + 10_000);
    folder.step("head -c 300000 /dev/urandom > passing");

    let ids = HashSet::from([first.before.id.clone(), first.after.clone()]);
    let wanted = HashMap::from([(folder.path.clone(), ids)]);
    folder.snapshots.retain(&wanted, false).unwrap();
    assert!(folder.stored_bytes() < one_copy + 10_000);
    assert_eq!(folder.list(&[first]), ["added small (+1 -0)"]);
    assert_eq!(
        folder.list(&[folder.step("rm passing")]),
        ["deleted passing (binary)"]
    );
    folder.snapshots.retain(&HashMap::new(), false).unwrap();
    assert_eq!(folder.stored_bytes(), 0);
}

#[test]
fn an_undo_spares_a_file_that_changes_after_its_plan_and_a_second_one_finishes() {
    let folder = Folder::with("seq 20 | tee a b");
    let steps = [folder.step("echo chat | tee -a a b")];
    let plan = folder.snapshots.plan_undo(&folder.path, &steps).unwrap();
    sh(&folder.path, "(echo user; cat b) > c; mv c b");
    assert!(
        plan.apply()
            .unwrap_err()
            .message
            .contains("b (it changed just now)")
    );
    folder.undo(&steps);
    sh(
        &folder.path,
        "seq 20 | cmp - a; (echo user; seq 20) | cmp - b; test $(ls -A | wc -l) = 2",
    );
}

#[test]
fn an_undo_follows_no_link_that_has_taken_a_folders_place() {
    let folder = Folder::with("mkdir d ../outside; echo 1 > d/f");
    let steps = [folder.step("rm d/f")];
    sh(&folder.path, "rmdir d; ln -s ../outside d");
    assert_eq!(folder.conflicts(&steps), ["d/f"]);
    assert_eq!(tree(&folder.top.path().join("outside")).len(), 0);
}

#[test]
fn uncommitted_work_is_noticed_without_a_write_to_the_repository() {
    let folder = Folder::with(
        "git init -q; echo 1 > f; git add f; git -c user.name=a -c user.email=a@b commit -qm one; touch f",
    );
    let (git, before) = (folder.snapshots.git().unwrap(), folder.state());
    assert!(!has_uncommitted_work(&git, &folder.path));
    assert_eq!(folder.state(), before);
    fs::set_permissions(folder.path.join("f"), fs::Permissions::from_mode(0o755)).unwrap();
    assert!(has_uncommitted_work(&git, &folder.path));
}

#[test]
fn a_folder_that_a_patch_brings_into_sight_is_not_taken_for_new() {
    let folder = Folder::with("echo data/ > .gitignore; mkdir data; echo 1 > data/mine");
    let big = fs::File::create(folder.path.join("data/big")).unwrap();
    big.set_len(limits::SNAPSHOT_FILE_BYTES + 1).unwrap();
    // This is how a patch is recorded while a command is running.
    let mut step = folder.step("rm .gitignore");
    step.named = vec![".gitignore".into()];
    let steps = [step];
    assert_eq!(
        folder.list(&steps),
        ["deleted .gitignore (+0 -1)", "changed data/ (no copy)"]
    );
    folder.undo(&steps);
    assert!(folder.path.join("data/mine").exists());
}

#[test]
fn an_undo_does_not_delete_a_left_out_folder_that_was_renamed() {
    let folder =
        Folder::with("echo data/ > .gitignore; mkdir data; seq 5001 | (cd data; xargs touch)");
    let steps = [folder.step("mv data dataset; echo 1 > other")];
    let plan = folder.snapshots.plan_undo(&folder.path, &steps).unwrap();
    assert_eq!(plan.paths(), ["other"]);
    assert_eq!(plan.without_copy(), ["dataset", "data"]);
}

#[test]
fn a_patch_counts_in_any_letter_case_and_the_name_of_a_draft_hides_nothing() {
    let folder = Folder::with("mkdir docs; echo 1 > docs/README.md");
    let original = folder.state();
    let mut patch = folder.step("echo 2 > docs/README.md");
    patch.only = Some(vec!["Docs/readme.md".into()]);
    let command = folder.step("mkdir docs/.handoff-undo.part; echo 1 > docs/.handoff-undo.part/f");
    let steps = [patch, command];
    assert_eq!(
        folder.list(&steps),
        [
            "added docs/.handoff-undo.part/f (+1 -0)",
            "changed docs/README.md (+1 -1)"
        ]
    );
    folder.undo(&steps);
    assert_eq!(folder.state(), original);
}
