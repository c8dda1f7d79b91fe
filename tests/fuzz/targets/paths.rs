//! The input is a path from a model, or a pattern of files to attach. It is looked up in a real
//! folder that is full of links.

#![no_main]

#[path = "../../../workbench/src/files.rs"]
mod files;
#[path = "../../../client/src/attachments/pattern.rs"]
mod pattern;
#[path = "../../../workbench/src/policy/mod.rs"]
mod policy;

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use handoff_protocol::{AgentFiles, Error};
use handoff_settings::{Home, Settings};
use policy::{Grant, View};

type Result<T> = std::result::Result<T, Error>;

/// What the policy reads of the workbench's own.
pub struct Dependencies {
    home: Home,
    user_home: Option<PathBuf>,
    agents: Vec<AgentFiles>,
}

/// What each file holds says who may have it.
const FILES: [(&str, &str); 6] = [
    ("r/a", "open"),
    ("r/d/a", "open"),
    ("r/.git/config", "frozen"),
    ("r/.env", "secret"),
    ("r/home/token", "secret"),
    ("r2/a", "secret"),
];
const LINKS: [(&str, &str); 9] = [
    ("r/i", "d"),
    ("r/d/u", ".."),
    ("r/d/o", "../../r2"),
    ("r/b", "../r/a"),
    ("r/l", "l"),
    ("r/e", "d/u/.env"),
    ("r/g", "./.git"),
    ("r/h", "home"),
    ("r/n", "none/../../r2/new"),
];

static WORLD: LazyLock<(PathBuf, View)> = LazyLock::new(|| {
    // scripts/fuzz runs it in a folder of its own.
    let top = Path::new(".").canonicalize().unwrap().join("world");
    for (name, content) in FILES {
        fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
        fs::write(top.join(name), content).unwrap();
    }
    let absolute = [("r/w", top.join("r/d")), ("r/x", top.join("r/../r2"))];
    for (name, target) in LINKS
        .map(|(name, target)| (name, target.into()))
        .into_iter()
        .chain(absolute)
    {
        let _ = fs::remove_file(top.join(name));
        symlink(target, top.join(name)).unwrap();
    }
    let (root, mut settings) = (top.join("r"), Settings::default());
    settings.workbench.roots = vec![root.clone()];
    let deps = Dependencies {
        home: Home::new(root.join("home")),
        user_home: None,
        agents: Vec::new(),
    };
    (
        root,
        View::of(&Grant::AllRoots, Arc::new(settings), &deps).unwrap(),
    )
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (root, view) = &*WORLD;
    for path in [text, &format!("{}/{text}", root.display())] {
        stays_within_its_grant(root, view, path);
    }
    if !text.starts_with('/') && !text.contains("..") {
        names_what_it_spells(root, text);
    }
});

fn stays_within_its_grant(root: &Path, view: &View, path: &str) {
    let content = |place: &Path| fs::read_to_string(place).unwrap_or_default();
    if let Ok(resolved) = view.find(path) {
        let place = resolved.place.path();
        assert!(place.starts_with(root) && !place.iter().any(|name| name == ".."));
        assert!(!place.ancestors().any(Path::is_symlink));
        assert_ne!(content(&place), "secret");
        assert!(!resolved.shown.contains(char::is_control));
        // The system's own walk is the reference.
        let (_, relative) = view.split(path).unwrap();
        let real = root.join(relative).canonicalize().ok();
        assert_eq!(real, resolved.found.is_some().then_some(place.clone()));
        assert_eq!(view.find(&resolved.shown).unwrap().place.path(), place);
    }
    for follow in [false, true] {
        if let Ok(resolved) = view.find_to_change(path, follow) {
            let place = resolved.place.path();
            assert!(place.starts_with(root) && !place.starts_with(root.join(".git")));
            assert!(!place.ancestors().skip(1).any(Path::is_symlink));
            assert!(place.is_symlink() || matches!(&*content(&place), "" | "open"));
        }
    }
}

fn names_what_it_spells(root: &Path, text: &str) {
    let Ok(pattern) = pattern::Pattern::parse(text, root) else {
        return;
    };
    assert!(pattern.below.is_none() || !root.join(text).exists());
    let is_plain_name = !text.contains(['*', '?', '{', '}', '\\', '/']) && pattern.below.is_some();
    if is_plain_name && let Ok(exclusions) = pattern::Exclusion::parse(text, root, root) {
        let below = root.join("d").join(text).join("a");
        assert!(exclusions.iter().any(|exclusion| exclusion.covers(&below)));
    }
}
