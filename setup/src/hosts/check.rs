//! Whether each coding agent's files are as setup would write them.

use handoff_client::workspace;
use handoff_hooks::{
    Host,
    files::{HostFile, Install, Ledger, Scope},
};
use handoff_settings::Home;
use handoff_terminal::args::current_folder;
use strum::IntoEnumIterator;

use super::{folders, is_found, known_installs, program, quoted, shown, title, uses_plugin};

pub struct HostCheck {
    pub host: String,
    pub detail: String,
    /// `None`: all is well.
    pub fix: Option<String>,
    /// The host is installed on this machine, but Handoff is not set up in it.
    pub left_out: bool,
}

/// One or more for each install, and one for each host that is here but not set up.
pub fn check(home: &Home) -> Vec<HostCheck> {
    try_check(home).unwrap_or_else(|error| {
        vec![HostCheck {
            host: "Coding agents".into(),
            detail: format!("{error:#}"),
            fix: Some("Mend that, then run `handoff setup --hosts-only`.".into()),
            left_out: false,
        }]
    })
}

fn try_check(home: &Home) -> anyhow::Result<Vec<HostCheck>> {
    let (ledger, folders) = (known_installs(home, None)?, folders()?);
    // A project that was deleted has taken its files along.
    let live = |install: &&Install| install.project().is_none_or(|root| root.is_dir());
    let installs: Vec<&Install> = ledger.installs().iter().filter(live).collect();
    let mut checks: Vec<_> = installs
        .iter()
        .flat_map(|install| inspect(home, &ledger, install))
        .collect();
    let has_plugin = |host| uses_plugin(&folders, host, home);
    let none_is_set_up = installs.is_empty() && !Host::iter().any(has_plugin);
    for host in Host::iter().filter(|host| is_found(&folders, *host)) {
        if installs.iter().any(|install| install.host == host) {
            continue;
        }
        if has_plugin(host) {
            let caveat = host.caveat().map(|caveat| format!("; {caveat}"));
            checks.push(HostCheck {
                host: host.title().into(),
                detail: format!("uses Handoff's plugin{}", caveat.unwrap_or_default()),
                fix: None,
                left_out: false,
            });
        } else {
            let setup = format!("Run `handoff setup --hosts-only --host {host}`.");
            checks.push(HostCheck {
                host: host.title().into(),
                detail: "not set up".into(),
                // The user may have left one host out on purpose.
                fix: none_is_set_up.then_some(setup),
                left_out: true,
            });
        }
    }
    checks.extend(old_hooks_here(home));
    Ok(checks)
}

/// chatgpt-mcp put its hooks in the repository, where a setup for the user does not reach.
pub(super) fn old_hooks_here(home: &Home) -> Option<HostCheck> {
    let install = Install {
        host: Host::LEGACY,
        scope: Scope::Project(workspace::enclosing(&current_folder().ok()?)),
        program: program(home).ok()?,
    };
    install.files(home).iter().any(HostFile::has_old_hooks).then(|| HostCheck {
        host: title(&install),
        detail: "this repository still has chatgpt-mcp's hooks, which would resume the agent a second time".into(),
        fix: Some(format!("Run `handoff setup --hosts-only --host {} --project` here.", install.host)),
        left_out: false,
    })
}

fn inspect(home: &Home, ledger: &Ledger, install: &Install) -> Vec<HostCheck> {
    let project = install
        .project()
        .map(|root| format!(" --project {}", quoted(root)));
    let setup = format!(
        "`handoff setup --hosts-only --host {}{}`",
        install.host,
        project.unwrap_or_default()
    );
    let mut problems = Vec::new();
    if which::which(&install.program).is_err() {
        let detail = format!(
            "its commands run {}, which is gone",
            install.program.display()
        );
        problems.push((detail, format!("Run {setup}.")));
    }
    let files = install.files(home);
    let mut outdated = Vec::new();
    for file in &files {
        let path = shown(&file.path);
        match ledger.plan_to_add(file) {
            Err(error) => problems.push((
                error.to_string(),
                format!("Mend the file, then run {setup}."),
            )),
            Ok(change) if change.is_needed() => {
                outdated.push(format!("{} in {path}", file.contents()))
            }
            Ok(_) => {}
        }
        if let Some(setting) = file.disabled_by() {
            problems.push((
                format!("turned off in {path}"),
                format!("Change {setting} in that file."),
            ));
        }
    }
    if !outdated.is_empty() {
        problems.push((
            format!("missing or out of date: {}", outdated.join(", ")),
            format!("Run {setup}."),
        ));
    }
    let check = |detail, fix| HostCheck {
        host: title(install),
        detail,
        fix,
        left_out: false,
    };
    if problems.is_empty() {
        let contents: Vec<_> = files
            .iter()
            .map(|file| file.contents().replace(" and", ","))
            .collect();
        let caveat = install.host.caveat().map(|caveat| format!("; {caveat}"));
        let caveat = caveat.unwrap_or_default();
        return vec![check(
            format!("{} in place{caveat}", contents.join(", ")),
            None,
        )];
    }
    problems
        .into_iter()
        .map(|(detail, fix)| check(detail, Some(fix)))
        .collect()
}
