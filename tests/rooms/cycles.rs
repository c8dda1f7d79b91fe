//! Checks that no cycle of imports crosses the top-level modules of a crate.

use std::collections::{BTreeMap, BTreeSet};

/// Stands for `lib.rs` or `main.rs`, which uses every top-level module by declaring it.
const ROOT: &str = "the root";

type Graph = BTreeMap<String, BTreeSet<String>>;

fn first_name(path: &str) -> &str {
    let path = path.trim_start();
    let end = path.find(|letter: char| !letter.is_alphanumeric() && letter != '_');
    &path[..end.unwrap_or(path.len())]
}

/// The first name of the path that `text` starts with, or of each path in a `{…}` group.
fn first_names(text: &str) -> Vec<&str> {
    if !text.starts_with('{') {
        return vec![first_name(text)];
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for (at, letter) in text.char_indices() {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        match (depth, letter) {
            (0, _) => break,
            (1, '{' | ',') => names.push(first_name(&text[at + 1..])),
            _ => {}
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

/// `files` are pairs of a path below `src/` and its code.
fn imports(files: &[(&str, &str)]) -> Graph {
    let files = files
        .iter()
        .filter(|(path, _)| !matches!(*path, "lib.rs" | "main.rs"));
    let modules: BTreeSet<_> = files.clone().map(|(path, _)| first_name(path)).collect();
    let mut graph = Graph::from([(
        ROOT.into(),
        modules.iter().map(|name| name.to_string()).collect(),
    )]);
    for (path, code) in files {
        let code: String = code
            .split_inclusive('\n')
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        let depth = path.trim_end_matches("/mod.rs").split('/').count();
        let module = first_name(path);
        for to_the_root in ["crate::".into(), "super::".repeat(depth)] {
            let names = code.split(&to_the_root).skip(1).flat_map(first_names);
            let used = names.map(|name| if modules.contains(name) { name } else { ROOT });
            graph
                .entry(module.into())
                .or_default()
                .extend(used.filter(|name| *name != module).map(String::from));
        }
    }
    graph
}

/// Removes the modules that use no other until none is left, or only those that lead to a cycle.
fn cycles(mut graph: Graph) -> Graph {
    while let Some(leaf) = graph
        .iter()
        .find(|(_, used)| used.is_empty())
        .map(|(name, _)| name.clone())
    {
        graph.remove(&leaf);
        for used in graph.values_mut() {
            used.remove(&leaf);
        }
    }
    graph
}

#[test]
fn no_cycle_of_imports_crosses_the_top_level_modules() {
    let sources = super::sources();
    for folder in ["cli/src/", "setup/src/", "broker/daemon/src/"] {
        let files: Vec<_> = (sources.iter())
            .filter_map(|(path, code)| Some((path.strip_prefix(folder)?, code.as_str())))
            .collect();
        assert!(!files.is_empty(), "{folder}");
        assert_eq!(cycles(imports(&files)), Graph::new(), "{folder}");
    }
}

#[test]
fn a_cycle_is_found_however_its_import_is_written() {
    for (path, code, is_cycle) in [
        ("b.rs", "use crate::a::A;", true),
        ("b.rs", "use crate::{\n    c::{C, D},\n    a,\n};", true),
        ("b/mod.rs", "fn b() { super::a::run() }", true),
        ("b/inner.rs", "use super::super::a;", true),
        ("b.rs", "use crate::ItemOfTheRoot;", true),
        ("b/inner.rs", "use super::a;", false),
        (
            "b.rs",
            "use crate::{c::{a, C}}; \n/// See [`crate::a`].",
            false,
        ),
    ] {
        let files = [("a.rs", "use crate::b;"), ("c.rs", ""), (path, code)];
        assert_eq!(!cycles(imports(&files)).is_empty(), is_cycle, "{code}");
    }
}
