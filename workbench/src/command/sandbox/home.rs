//! A sandboxed command's `$HOME` and temporary files, which are in its scratch folder.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::{Access, Plan, toolchains};
use crate::files::Place;

pub struct CommandHome {
    /// The home folder's name within the scratch folder.
    name: &'static str,
    /// Whether the command needs download caches of its own, because it cannot write to the user's.
    has_own_caches: bool,
}

impl CommandHome {
    pub fn of(plan: &Plan) -> Self {
        let has_own_caches = plan.network.is_some() && !plan.tool.has_overlays;
        let name = if has_own_caches { ".online" } else { ".home" };
        Self {
            name,
            has_own_caches,
        }
    }

    /// The variables that point at this home. `scratch` is the path that the command sees.
    pub fn variables(&self, scratch: &Path) -> Vec<(OsString, OsString)> {
        let home = scratch.join(self.name);
        let mut variables = vec![
            ("TMPDIR", scratch.to_owned()),
            // zsh ignores TMPDIR. If it cannot store a here-document, `cat > f <<EOF` empties f.
            ("TMPPREFIX", scratch.join("zsh")),
            // Apple's git, cc and python3 go through xcrun, whose cache ignores TMPDIR too.
            ("xcrun_db", scratch.join("xcrun_db")),
        ];
        if self.has_own_caches {
            variables.push(("CARGO_HOME", home.join(".cargo")));
            variables.push(("GOMODCACHE", home.join("go/pkg/mod")));
        }
        variables.push(("HOME", home));
        (variables.into_iter())
            .map(|(name, path)| (name.into(), path.into()))
            .collect()
    }

    /// Replaces a file atomically, because the session's other commands may be reading it.
    pub fn write(&self, scratch: &Path, name: &str, text: &str) -> io::Result<()> {
        let scratch = Place::at(scratch).open_folder()?;
        let path = Path::new(self.name).join(name);
        let draft = path.with_extension(format!("{:08x}", rand::random::<u32>()));
        scratch.create_dir_all(path.parent().unwrap_or(&path))?;
        scratch.create(&draft)?.write_all(text.as_bytes())?;
        scratch.rename(draft, &scratch, path)
    }

    /// Links the user's toolchains into this home, because programs look for them in `$HOME`.
    pub fn link_toolchains(
        &self,
        scratch: &Path,
        user_home: Option<&Path>,
        rules: &BTreeMap<PathBuf, Access>,
    ) -> io::Result<()> {
        let scratch = Place::at(scratch).open_folder()?;
        scratch.create_dir_all(self.name)?;
        let cargo = toolchains::cargo_home(user_home).filter(|_| self.has_own_caches);
        for (target, access) in rules {
            let is_wanted = match access {
                Access::Read => true,
                Access::Cache | Access::Blank => !self.has_own_caches,
                _ => false,
            };
            let below = |folder: Option<&Path>| target.strip_prefix(folder?).ok();
            let name = (below(cargo.as_deref()).map(|name| Path::new(".cargo").join(name)))
                .or_else(|| below(user_home).map(Into::into));
            let Some(name) = name.filter(|_| is_wanted) else {
                continue;
            };
            let link = Path::new(self.name).join(name);
            // Errors are ignored: an earlier command may have made this link, or one to a parent
            // folder.
            let _ = link.parent().map(|folder| scratch.create_dir_all(folder));
            #[cfg(unix)]
            let _ = scratch.symlink_contents(target, link);
        }
        Ok(())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::{fs, process::Command};

    use super::*;

    /// Simulates macOS, where `/tmp` is not writable and the scratch folder keeps its own path.
    #[test]
    fn a_here_document_in_zsh_does_not_empty_its_file() -> io::Result<()> {
        let (Ok(zsh), Ok(bwrap)) = (which::which("zsh"), which::which("bwrap")) else {
            crate::tests::say_skipped("it needs zsh and bubblewrap");
            return Ok(());
        };
        let scratch = tempfile::tempdir()?;
        let (scratch, home) = (scratch.path(), CommandHome::of(&Plan::default()));
        let written_without = |left_out: &str| {
            fs::write(scratch.join("f"), "old\n")?;
            let variables = home.variables(scratch).into_iter();
            Command::new(&bwrap)
                .args(["--ro-bind", "/", "/", "--bind"])
                .args([scratch, scratch, &zsh])
                .args(["-c", "cat > f <<EOF\nnew\nEOF"])
                .current_dir(scratch)
                .env_clear()
                .envs(variables.filter(|(name, _)| name != left_out))
                .output()?;
            fs::read_to_string(scratch.join("f"))
        };
        assert_eq!(written_without("TMPPREFIX")?, "");
        assert_eq!(written_without("")?, "new\n");
        Ok(())
    }
}
