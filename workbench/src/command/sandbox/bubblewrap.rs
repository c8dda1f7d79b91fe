//! The sandbox on Linux.

use std::{
    ffi::OsString,
    fs, io,
    os::{
        fd::{IntoRawFd, OwnedFd},
        unix::process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
};

use rustix::{
    io::{FdFlags, fcntl_setfd},
    process::{Resource, getrlimit, setrlimit},
};

use super::{
    Access, Plan, Tool,
    inside::{self, InnerSetup},
    mounts::{PIN_FOLDERS, SUBSTITUTES},
};
use crate::files::{Place, trusted_program};

/// The isolation flags. `--as-pid-1` is needed because bubblewrap's own init process would keep a
/// view of the project without the inner mounts.
const ISOLATION: [&str; 5] = [
    "--unshare-all",
    "--die-with-parent",
    "--as-pid-1",
    "--cap-drop",
    "ALL",
];
/// Lets the sandbox's first process make the inner mounts. The capability applies only in the
/// sandbox's namespace, and is dropped before the command starts.
const MAY_MOUNT: [&str; 3] = ["--unshare-user", "--cap-add", "CAP_SYS_ADMIN"];
/// Forbids nested user namespaces, in which a command could rename this sandbox's mount points.
const NO_NESTING: [&str; 2] = ["--unshare-user", "--disable-userns"];

pub fn find(roots: &[PathBuf], network: bool) -> Result<Tool, String> {
    static FOUND: OnceLock<Tool> = OnceLock::new();
    if network && !inside::can_close_ports() {
        return Err("This kernel cannot keep a command with network away from Chrome's port; that takes Linux 6.12 with Landlock. The user can run `handoff deny network`.".into());
    }
    if let Some(tool) = FOUND.get() {
        return Ok(tool.clone());
    }
    let path = trusted_program("bwrap", roots);
    let path = path.ok_or("bubblewrap is not installed. The user can install it, as with `sudo apt install bubblewrap`.")?;
    let try_running = |flags: &[&str], input: &str, words: &[&str]| {
        let mut trial = Command::new(&path);
        trial
            .args(ISOLATION)
            .args(["--ro-bind", "/", "/", "--proc", "/proc"])
            .args(flags)
            .args(words);
        let input = fs::File::open(input).map_or_else(|_| Stdio::null(), Stdio::from);
        match trial.env_clear().stdin(input).output() {
            Ok(output) if output.status.success() => Ok(()),
            Ok(output) => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
            Err(error) => Err(error.to_string()),
        }
    };
    let try_with = |flags: &[&str]| try_running(flags, "/usr", &["/bin/sh", "-c", ":"]);
    try_with(&["--ro-bind-fd", "0", "/usr"]).map_err(|why| {
        format!("bubblewrap does not work here ({why}). The user can update it, and let it use user namespaces.")
    })?;
    let can_stop_nesting = try_with(&NO_NESTING).is_ok();
    // Making the inner mounts needs Linux 5.12, and a security policy that lets bubblewrap pass on
    // a capability.
    let can_mount = {
        let nesting = if can_stop_nesting {
            &NO_NESTING[..]
        } else {
            &[]
        };
        let (place, write) = (Place::at("/usr"), false);
        let entrance = serde_json::to_string(&InnerSetup {
            closed_ports: None,
            mounts: Some([("/usr".into(), Access::Project { place, write })].into()),
        });
        let entrance = entrance.unwrap_or_default();
        let words = [
            "/proc/self/fd/0",
            inside::ENTER,
            &entrance,
            "/bin/sh",
            "-c",
            ":",
        ];
        try_running(&[nesting, &MAY_MOUNT].concat(), "/proc/self/exe", &words).is_ok()
    };
    let tool = Tool {
        has_overlays: try_with(&["--overlay-src", "/usr", "--tmp-overlay", "/usr"]).is_ok(),
        can_stop_nesting,
        can_mount,
        path: path.clone(),
    };
    Ok(FOUND.get_or_init(|| tool).clone())
}

/// Lets bubblewrap inherit `file`, and returns its descriptor number. bubblewrap closes it.
fn passed(file: impl Into<OwnedFd>) -> io::Result<String> {
    let file = file.into();
    fcntl_setfd(&file, FdFlags::empty())?;
    Ok(file.into_raw_fd().to_string())
}

fn opened(place: &Place) -> io::Result<String> {
    match place.open_folder() {
        Ok(folder) => passed(folder.into_std_file()),
        Err(_) => passed(place.open_file()?),
    }
}

#[allow(unsafe_code)]
pub fn command(plan: &Plan, words: &[OsString]) -> io::Result<Command> {
    let mut command = Command::new(&plan.tool.path);
    command.args(ISOLATION);
    if plan.tool.can_stop_nesting {
        command.args(NO_NESTING);
    }
    if plan.inner.is_empty() {
        // Each rule may need a file descriptor, so raise the limit.
        let mut files = getrlimit(Resource::Nofile);
        let needed = plan.rules.len() as u64 + 256;
        files.current = files.current.map(|current| current.max(needed));
        let _ = setrlimit(Resource::Nofile, files);
    } else {
        command.args(MAY_MOUNT);
        for name in PIN_FOLDERS {
            fs::create_dir(plan.substitutes().join(name))?;
        }
    }
    if plan.network.is_some() {
        command.arg("--share-net");
    }
    command
        .args(["--proc", "/proc", "--dev", "/dev", "--bind"])
        .arg(&plan.scratch)
        .args(["/tmp", "--ro-bind"])
        .arg(plan.substitutes())
        .arg(SUBSTITUTES);

    // The folders to remount read-only once everything inside them is mounted.
    let mut shells = vec![PathBuf::from("/")];
    for (path, access) in &plan.rules {
        if let Some(name) = path
            .strip_prefix("/tmp")
            .ok()
            .and_then(|rest| rest.iter().next())
        {
            let (top, in_scratch) = (Path::new("/tmp").join(name), plan.scratch.join(name));
            if in_scratch.is_symlink() {
                fs::remove_file(in_scratch)?;
            }
            if !plan.rules.contains_key(&top) && !shells.contains(&top) {
                command.arg("--tmpfs").arg(&top);
                shells.push(top);
            }
        }
        match access {
            Access::Cache if plan.tool.has_overlays => {
                command.arg("--overlay-src").arg(path).arg("--tmp-overlay")
            }
            Access::Read | Access::Cache => command.arg("--ro-bind").arg(path),
            Access::Blank => command.arg("--tmpfs"),
            Access::Project { place, write } => command
                .arg(if *write { "--bind-fd" } else { "--ro-bind-fd" })
                .arg(opened(place)?),
            Access::Hidden { is_folder: false } => command.arg("--ro-bind").arg(plan.empty_file()),
            Access::Substitute { source } => command.arg("--ro-bind").arg(source),
            Access::Hidden { is_folder: true } => {
                shells.push(path.clone());
                command.arg("--tmpfs")
            }
        }
        .arg(path);
    }
    for shell in shells {
        command.arg("--remount-ro").arg(shell);
    }
    let this_program = format!(
        "/proc/self/fd/{}",
        passed(fs::File::open("/proc/self/exe")?)?
    );
    command.arg("--chdir").arg(&plan.workdir);
    let entrance = serde_json::to_vec(&InnerSetup {
        closed_ports: plan.network.clone(),
        mounts: (!plan.inner.is_empty()).then(|| plan.inner.clone()),
    })?;
    fs::write(plan.substitutes().join("entrance.json"), entrance)?;
    let entrance = format!("{SUBSTITUTES}/entrance.json");
    command
        .args([&this_program, inside::ENTER, &entrance])
        .args(words);
    // In the keeper's process group, a command could stop or kill the keeper.
    command.process_group(0);
    // bubblewrap must ignore Ctrl-C, or it would die and kill the command, which may want to handle
    // it.
    //
    // SAFETY: `signal` may be called between fork and exec, and installs no handler.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            Ok(())
        })
    };
    Ok(command)
}
