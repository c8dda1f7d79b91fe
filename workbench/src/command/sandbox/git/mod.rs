//! Makes git's read commands work in the sandbox without revealing a hidden file.

mod program;
mod secrets;
mod settings;
mod substitute;

use std::{collections::BTreeSet, io, path::PathBuf};

use handoff_secrets::masking::Mask;

use self::{program::Git, secrets::Repository, substitute::Substitutes};
pub use self::{secrets::Histories, settings::variables};
use super::Plan;
use crate::policy::{View, git_folders};

pub fn add_rules(
    plan: &mut Plan,
    view: &View,
    checkouts: &BTreeSet<PathBuf>,
    histories: &Histories,
    mask: &Mask,
) -> io::Result<()> {
    let repositories: Vec<_> = (checkouts.iter())
        .filter_map(|checkout| {
            let (own, common) = git_folders(checkout)?;
            let is_visible = plan.shows_project(&own) && plan.shows_project(&common);
            is_visible.then(|| Repository {
                checkout: checkout.clone(),
                own,
                common,
            })
        })
        .collect();
    if repositories.is_empty() {
        return Ok(());
    }
    let Some(git) = Git::find(&view.roots, &plan.own_folder)? else {
        return Ok(());
    };
    settings::carry_over(&git, plan);
    if !cfg!(target_os = "linux") {
        settings::mark_as_binary(plan);
        return Ok(());
    }
    let mut substitutes = Substitutes::new(&git, plan);
    for repository in &repositories {
        let secrets = secrets::find(&git, repository, &view.guard, histories);
        substitutes.hide(repository, &secrets, mask)?;
    }
    Ok(())
}
