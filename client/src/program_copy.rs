//! The copy of the binary that an npm install keeps in the home.
//!
//! npm's folders do not last: npx clears its cache, and each Node.js version has its own global
//! packages. So hooks, MCP entries and the login service name this copy instead.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use handoff_protocol::api::VERSION;
use handoff_settings::{Home, Kept, write_private};
use semver::Version;

pub struct ProgramCopy {
    home: Home,
    folder: PathBuf,
}

impl ProgramCopy {
    pub fn of(home: &Home) -> Self {
        Self {
            home: home.clone(),
            folder: home.path(Kept::ProgramCopy),
        }
    }

    /// Whether the running binary is in a package of npm, or of pnpm, Yarn or Bun.
    pub fn is_needed() -> bool {
        let running = env::current_exe().and_then(fs::canonicalize);
        running.is_ok_and(|file| file.iter().any(|name| name == "node_modules"))
    }

    pub fn path(&self) -> PathBuf {
        let name = format!("handoff{}", env::consts::EXE_SUFFIX);
        self.folder.join(name)
    }

    fn version_file(&self) -> PathBuf {
        self.folder.join("version")
    }

    /// Makes the copy the running binary, if that is from npm. Otherwise it only updates a copy
    /// that exists, because the plugin and other projects' hooks may still run it.
    pub fn install(&self) -> io::Result<()> {
        if !Self::is_needed() && !self.path().exists() {
            return Ok(());
        }
        self.replace().map_err(|error| {
            let message = format!(
                "Cannot copy Handoff to {} ({error}); check that you can write there and that the disk has room",
                self.path().display()
            );
            io::Error::new(error.kind(), message)
        })
    }

    /// Replaces a copy of an older version. The packages have no install script, so this is how an
    /// upgrade reaches the hooks. An older binary, such as one left under another Node.js version,
    /// leaves the copy alone.
    pub fn upgrade(&self) -> io::Result<()> {
        let copied = fs::read_to_string(self.version_file()).unwrap_or_default();
        match (Version::parse(copied.trim()), Version::parse(VERSION)) {
            (Ok(copied), Ok(running)) if copied < running => self.install(),
            _ => Ok(()),
        }
    }

    pub fn remove(&self) -> io::Result<()> {
        fs::remove_dir_all(&self.folder)
    }

    fn replace(&self) -> io::Result<()> {
        let (running, path) = (env::current_exe()?, self.path());
        // Rewriting an identical copy would restart the daemon, which takes it for a new build.
        if !have_same_content(&running, &path) {
            self.home.create()?;
            fs::create_dir_all(&self.folder)?;
            let new = tempfile::NamedTempFile::new_in(&self.folder)?;
            io::copy(&mut fs::File::open(&running)?, &mut new.as_file())?;
            #[cfg(unix)]
            fs::set_permissions(&new, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
            new.as_file().sync_all()?;
            // Closes it, because a file that is open for writing cannot be run.
            let new = new.into_temp_path();
            if cfg!(windows) && path.exists() {
                self.move_aside(&path)?;
            }
            new.persist(&path)?;
        }
        write_private(&self.version_file(), VERSION.as_bytes())
    }

    /// Windows can rename a running program, but not replace or delete it.
    fn move_aside(&self, path: &Path) -> io::Result<()> {
        let aside = self.folder.join("replaced");
        let _ = fs::remove_dir_all(&aside);
        fs::create_dir_all(&aside)?;
        fs::rename(path, aside.join(std::process::id().to_string()))
    }
}

fn have_same_content(one: &Path, other: &Path) -> bool {
    matches!((fs::read(one), fs::read(other)), (Ok(one), Ok(other)) if one == other)
}
