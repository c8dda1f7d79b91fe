//! The folders that the user approved, and the names by which chats know them.

use std::path::{Path, PathBuf};

const LONGEST_NAME: usize = 32;
const RESERVED: &str = "skills";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Root {
    /// The name that chats use, without the leading slash.
    pub name: String,
    pub path: PathBuf,
}

impl Root {
    /// The root's real path, or why it cannot be used.
    pub fn locate(&self) -> Result<PathBuf, &'static str> {
        match self.path.symlink_metadata() {
            Ok(found) if found.is_symlink() => Err("is a link now, and must be approved again"),
            Ok(found) if found.is_dir() => self.path.canonicalize().map_err(|_| "cannot be opened"),
            Ok(_) => Err("is not a folder"),
            Err(_) => Err("is missing"),
        }
    }
}

pub fn named_roots(paths: &[PathBuf]) -> Vec<Root> {
    let mut roots: Vec<Root> = Vec::new();
    for path in paths {
        let stem = stem(path);
        let numbered =
            (2..).map(|number| format!("{}-{number}", &stem[..stem.len().min(LONGEST_NAME - 3)]));
        let is_free =
            |name: &String| name != RESERVED && roots.iter().all(|root| root.name != *name);
        let name = std::iter::once(stem.clone()).chain(numbered).find(is_free);
        roots.push(Root {
            name: name.unwrap_or_default(),
            path: path.clone(),
        });
    }
    roots
}

fn stem(path: &Path) -> String {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase();
    let plain = name.replace(
        |letter: char| !letter.is_ascii_alphanumeric() && !"._-".contains(letter),
        "-",
    );
    match plain
        .trim_start_matches(['.', '_', '-'])
        .trim_end_matches('-')
    {
        "" => "folder".into(),
        plain => plain.chars().take(LONGEST_NAME).collect(),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn names_are_plain_and_distinct() {
        let long = format!("/x/{}", "a".repeat(40));
        let paths = [
            "/a/My App",
            "/b/my-app",
            "/c/.dotfiles",
            "/d/日本",
            "/e/skills",
            &long,
        ]
        .map(PathBuf::from);
        let names: Vec<_> = named_roots(&paths)
            .into_iter()
            .map(|root| root.name)
            .collect();
        assert_eq!(
            names,
            [
                "my-app",
                "my-app-2",
                "dotfiles",
                "folder",
                "skills-2",
                &"a".repeat(32)
            ]
        );
    }
}
