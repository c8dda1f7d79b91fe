//! Fills in a task's brief: its repository, branch and commit, and the project's instructions.

use std::path::Path;

use handoff_protocol::{
    NewTask, Workspace,
    brief::{Brief, INSTRUCTIONS_WEIGHT},
    paging,
};

use crate::attachments::instructions;

const NAME_WEIGHT: usize = 400;

/// Call once the task has its workspace and files, and before it is masked.
pub(super) fn fill(task: &mut NewTask, base: &Path, patterns: &[String]) {
    let workspace = &task.workspace;
    let is_attached = |path: &String| {
        (task.files.iter()).any(|file| file.relative_path == *path && file.details.lines.is_none())
    };
    let found = instructions::find(Path::new(&workspace.root), base, patterns);
    task.brief = Brief {
        good_answer: task.brief.good_answer.take(),
        repository: workspace.worktree.as_ref().and_then(|_| name(workspace)),
        branch: workspace.branch.clone(),
        commit: workspace.commit.clone(),
        project_instructions: found.filter(|file| {
            !is_attached(&file.path) && !file.link_target.as_ref().is_some_and(is_attached)
        }),
    };
}

/// Call after masking, as a credential that is cut short is no longer recognised.
pub(super) fn shorten(brief: &mut Brief) {
    for name in [&mut brief.repository, &mut brief.branch]
        .into_iter()
        .flatten()
    {
        *name = paging::shortened(name, NAME_WEIGHT);
    }
    if let Some(file) = &mut brief.project_instructions {
        let start = paging::fitting(&file.text, INSTRUCTIONS_WEIGHT);
        if start.len() < file.text.len() {
            let line_end = start.rfind('\n').filter(|end| *end > start.len() / 2);
            let length = line_end.unwrap_or(start.len());
            file.text.truncate(length);
            file.truncated = true;
        }
    }
}

/// `origin`, else the first remote, else the folder. It never holds a path of this machine.
fn name(workspace: &Workspace) -> Option<String> {
    let remote = crate::workspace::remote_url(Path::new(workspace.checkout()));
    let folder = || {
        Some(
            Path::new(&workspace.repository)
                .file_name()?
                .to_str()?
                .into(),
        )
    };
    (remote.and_then(|url| host_and_path(&url))).or_else(folder)
}

/// `None`: it is a local path, or so odd that a part of it might be a credential.
fn host_and_path(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
    let place = place.split(['?', '#']).next()?;
    // With no scheme it is scp's `host:path`.
    let (host, path) = place.split_once(if scheme.is_empty() { ':' } else { '/' })?;
    let host = host.split(':').next()?;
    let is_plain = |text: &str, others: &str| {
        (text.chars()).all(|letter| letter.is_alphanumeric() || others.contains(letter))
    };
    let path = path.trim_matches('/').trim_end_matches(".git");
    // A host of one letter is a Windows drive.
    let is_clear = host.len() > 1 && is_plain(host, ".-_") && is_plain(path, "/.-_~%");
    (is_clear && scheme != "file" && !login.contains(['?', '#'])).then(|| format!("{host}/{path}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_is_named_without_its_login_port_or_query() {
        for url in [
            "https://example.com/team/app.git",
            "https://ann:p@ss/word@example.com:8443/team/app/",
            "https://example.com/team/app?access=opensesame",
            "ssh://git@example.com:22/team/app.git",
            "git@example.com:team/app.git",
        ] {
            assert_eq!(host_and_path(url).unwrap(), "example.com/team/app", "{url}");
        }
        for url in [
            "/home/ann/app",
            "../app",
            "C:/Users/ann/app",
            "file://localhost/home/ann/app",
            "https://example.com/app?key=open@se/same",
            "ext::ssh -p opensesame example.com",
        ] {
            assert_eq!(host_and_path(url), None, "{url}");
        }
    }
}
