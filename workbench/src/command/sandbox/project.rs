//! Builds the sandbox rules for a chat's folders from their current contents.

use std::{collections::BTreeSet, path::PathBuf};

use handoff_protocol::Error;
use handoff_secrets::secret_files::folded;

use super::{
    Access, Plan,
    quarantine::{Baseline, Quarantine},
    survey::{Special, Survey, survey},
};
use crate::{
    Result,
    files::Place,
    policy::{ResolvedPath, View, outside_git_folders},
};

/// Linux allows 100,000 mounts.
const MAX_INNER_RULES: usize = 40_000;
/// The limit when every rule is a command-line argument. bubblewrap accepts 9,000 arguments.
const MAX_ARGUMENT_RULES: usize = 2_500;

pub struct Project {
    /// A baseline for each folder that the command may write to.
    pub baselines: Vec<Baseline>,
    /// The checkouts that the command starts in, or that hold a hidden file.
    pub checkouts: BTreeSet<PathBuf>,
}

/// The top folders to guard: the chat's folders, its workspace, and the checkout that the command
/// starts in.
pub fn tops(view: &View, workdir: &ResolvedPath) -> Result<Vec<Place>> {
    let is_ours = |place: &Place| {
        view.areas
            .iter()
            .any(|area| place.path().starts_with(area.place.path()))
    };
    let mut above =
        std::iter::successors(Some(workdir.place.clone()), Place::parent).take_while(is_ours);
    let checkout = above.find(|folder| folder.path().join(".git").exists());
    Ok((view.areas.iter().map(|area| area.place.clone()))
        .chain([view.start()?.place])
        .chain(checkout)
        .collect())
}

pub fn add_rules(
    plan: &mut Plan,
    view: &View,
    tops: &[Place],
    write: bool,
    quarantine: &Quarantine,
) -> Result<Project> {
    let mut project = Project {
        baselines: Vec::new(),
        checkouts: tops.iter().map(Place::path).collect(),
    };
    // On macOS, Seatbelt's rule for protected names also keeps links from being removed.
    let links_are_fixed = plan.tool.can_mount || cfg!(target_os = "macos");
    for area in &view.areas {
        let (top, place) = (area.place.path(), area.place.clone());
        let write = write && !view.guard.protects(&top);
        let survey = survey(area, &view.guard, write, links_are_fixed, quarantine)?;
        add_inner_rules(plan, &survey, write);
        for (path, special) in &survey.special {
            let holders = survey.checkouts.iter().filter(|it| path.starts_with(it));
            let is_hidden = matches!(special, Special::Hidden { .. });
            (project.checkouts).extend(holders.max().filter(|_| is_hidden).cloned());
        }
        plan.rules.insert(top, Access::Project { place, write });
        project.baselines.extend(write.then_some(survey.baseline));
    }
    for area in &view.areas {
        plan.inner.remove(&area.place.path());
    }
    for folder in tops.iter().flat_map(|top| outside_git_folders(&top.path())) {
        if !view.guard.hides(&folder, true) && !plan.shows_project(&folder) {
            let (place, write) = (Place::at(&folder), false);
            plan.rules.insert(folder, Access::Project { place, write });
        }
    }
    let most = match plan.tool.can_mount {
        true => MAX_INNER_RULES,
        false => MAX_ARGUMENT_RULES,
    };
    match plan.inner.len() <= most {
        true => Ok(project),
        false => Err(Error::conflict(
            "SANDBOX_UNAVAILABLE: These folders hold too many key files and repositories to guard. The user can approve a smaller folder, or list harmless files in `workbench.reveal`.",
        )),
    }
}

fn add_inner_rules(plan: &mut Plan, survey: &Survey, write: bool) {
    let Baseline { top, protected, .. } = &survey.baseline;
    let top_path = top.path();
    for (path, special) in &survey.special {
        let Ok(relative) = path.strip_prefix(&top_path) else {
            continue;
        };
        // Pin every folder above the file. Renaming one would move the file away from the rule that
        // guards it.
        for folder in relative.ancestors().skip(1).filter(|_| write) {
            let place = top.join(folder);
            let write = !protected.covers(&folded(&place.path()));
            (plan.inner.entry(place.path())).or_insert(Access::Project { place, write });
        }
        let access = match *special {
            Special::Hidden { is_folder } => Access::Hidden { is_folder },
            Special::Protected { is_link: true } if !plan.tool.can_mount => continue,
            Special::Protected { .. } => Access::Project {
                place: top.join(relative),
                write: false,
            },
        };
        plan.inner.insert(path.clone(), access);
    }
}
