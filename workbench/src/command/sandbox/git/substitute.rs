//! The git folder that a command sees on Linux when the real one would reveal a secret.
//!
//! It is a copy of the real folder's small files, with the large folders mounted into it. In the
//! copy, the index marks hidden files as unchanged, `git replace` refs swap their contents for a
//! notice, and the config is masked.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use handoff_secrets::masking::Mask;

use super::{
    program::Git,
    secrets::{Repository, Secrets},
};
use crate::{
    command::sandbox::{Access, Plan},
    files::Place,
};

const NOTICE: &[u8] = b"[Handoff hides this file, as it may hold secrets.]\n";
/// Where the real objects are mounted. The copy's own `objects` has only the notice.
const REAL_OBJECTS: &str = "objects.real";

pub struct Substitutes<'a> {
    git: &'a Git,
    plan: &'a mut Plan,
    /// Maps each real git folder to its copy.
    made: BTreeMap<PathBuf, PathBuf>,
}

/// Ignores a missing file, because git may rename or remove its files at any time.
fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(()),
        _ => Err(error),
    })
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let found = from.symlink_metadata()?;
    if found.is_dir() {
        fs::create_dir(to)?;
        for child in from.read_dir()? {
            let name = child?.file_name();
            unless_gone(copy(&from.join(&name), &to.join(name)))?;
        }
    } else if found.is_file() && from.extension().is_none_or(|ending| ending != "lock") {
        fs::copy(from, to)?;
        // Keep the time, because git compares the index's time with each file's to decide what to
        // read again.
        fs::File::open(to)?.set_modified(found.modified()?)?;
    } else if found.is_symlink() {
        #[cfg(unix)]
        std::os::unix::fs::symlink(from.read_link()?, to)?;
    }
    Ok(())
}

impl<'a> Substitutes<'a> {
    pub fn new(git: &'a Git, plan: &'a mut Plan) -> Self {
        let made = BTreeMap::new();
        Self { git, plan, made }
    }

    pub fn hide(
        &mut self,
        repository: &Repository,
        secrets: &Secrets,
        mask: &Mask,
    ) -> io::Result<()> {
        let git = self.git;
        if !secrets.tracked.is_empty() {
            let index = self.of(&repository.own)?.join("index");
            let mark = "update-index --no-split-index --assume-unchanged -z --stdin";
            let mut mark = git.at(&repository.own, &mark.split(' ').collect::<Vec<_>>());
            mark.env("GIT_INDEX_FILE", index);
            git.run(mark, &secrets.tracked)?;
        }
        if !secrets.blobs.is_empty() {
            let common = self.of(&repository.common)?;
            let notice = git.run(git.at(&common, &["hash-object", "-w", "--stdin"]), NOTICE)?;
            let updates: String = (secrets.blobs.iter())
                .map(|blob| format!("update refs/replace/{blob} {notice}"))
                .collect();
            let update = git.at(&common, &["update-ref", "--stdin"]);
            git.run(update, updates.as_bytes())?;
        }
        let real = fs::read_to_string(repository.common.join("config")).unwrap_or_default();
        // An extra HTTP header is nearly always a credential, whatever its value looks like.
        let is_header = |line: &str| line.to_ascii_lowercase().contains("extraheader");
        let mut config: String = (real.split_inclusive('\n'))
            .filter(|line| !is_header(line))
            .collect();
        mask.apply(&mut config);
        if config != real {
            let file = self.of(&repository.common)?.join("config");
            // Remove the file first: it may be a link, and writing through it would change the real
            // config.
            fs::remove_file(&file)?;
            fs::write(file, config)?;
        }
        Ok(())
    }

    fn of(&mut self, real: &Path) -> io::Result<PathBuf> {
        if let Some(source) = self.made.get(real) {
            return Ok(source.clone());
        }
        let source = (self.plan.own_folder).join(format!("git-{}", self.made.len()));
        fs::create_dir(&source)?;
        for child in real.read_dir()? {
            let name = child?.file_name();
            let from = real.join(&name);
            // Git writes to these in the copy, so they must not be links to the real ones.
            let is_written = ["refs", "reftable", "index"].iter().any(|it| name == *it);
            if is_written || !from.is_dir() {
                let from = match is_written {
                    true => from.canonicalize().unwrap_or(from),
                    false => from,
                };
                unless_gone(copy(&from, &source.join(&name)))?;
                continue;
            }
            let mut mounted_as = name.clone();
            if name == "objects" {
                fs::create_dir_all(source.join("objects/info"))?;
                let alternates = format!("../{REAL_OBJECTS}\n");
                fs::write(source.join("objects/info/alternates"), alternates)?;
                mounted_as = REAL_OBJECTS.into();
            } else if from.is_symlink() {
                unless_gone(copy(&from, &source.join(&name)))?;
                continue;
            }
            fs::create_dir(source.join(&mounted_as))?;
            let (place, write) = (Place::at(real).join(name), false);
            (self.plan.rules.entry(real.join(mounted_as)))
                .or_insert(Access::Project { place, write });
        }
        let access = Access::Substitute {
            source: source.clone(),
        };
        self.plan.rules.insert(real.into(), access);
        self.made.insert(real.into(), source.clone());
        Ok(source)
    }
}
