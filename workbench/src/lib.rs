//! File and command tools, behind one policy check. It knows nothing of MCP, SQL or chats.

mod command;
mod download;
mod files;
mod find;
mod footprint;
mod masks;
mod patch;
mod policy;
mod read;
mod snapshot;
mod specs;
#[cfg(all(test, unix))]
mod tests;
mod user_git;

use std::{path::PathBuf, sync::Arc, time::Instant};

use handoff_protocol::{
    AgentFiles, Error, ErrorCode, PrivatePorts,
    settings::Right,
    tools::{Output, ToolCall},
};
use handoff_secrets::KnownSecrets;
use handoff_settings::{Home, Kept, LiveSettings, Settings};
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

pub use self::{
    command::{Checked, Running, Sweep, Warning, keeper, sandbox_problem},
    download::{HostRule, openai_hosts},
    footprint::{Footprint, Scope, Writes},
    masks::Masks,
    patch::Patches,
    policy::{Grant, Root, Withheld, allows, is_linked_worktree, named_roots, switched_on},
    snapshot::{Snapshot, Snapshots, Step, UndoPlan, has_uncommitted_work},
    specs::tools,
};
use self::{
    command::{Commands, Sandboxes},
    policy::View,
};

type Result<T> = std::result::Result<T, Error>;

pub struct Dependencies {
    pub home: Home,
    pub user_home: Option<PathBuf>,
    pub settings: LiveSettings,
    pub ports: PrivatePorts,
    pub secrets: KnownSecrets,
    /// The files of each coding agent that must be hidden or protected.
    pub agents: Vec<AgentFiles>,
    pub download_hosts: HostRule,
}

/// The caller of a tool, with its rights.
#[derive(Debug, Clone)]
pub struct Caller {
    pub grant: Grant,
    pub withheld: Withheld,
    /// The name that owns the commands this call starts. It may contain only letters, digits, `_`
    /// and `-`.
    pub owner: String,
    /// When the call began. Taken before the grant is looked up, so that a later stop is not
    /// missed.
    pub began: Instant,
    /// The id for any patch that the call applies. It is chosen in advance so that it can be
    /// recorded first.
    pub patch: String,
}

impl Caller {
    pub fn new(grant: Grant, owner: String, began: Instant) -> Self {
        Self {
            grant,
            withheld: Withheld::default(),
            owner,
            began,
            patch: format!("p_{:012x}", rand::random::<u64>() >> 16),
        }
    }
}

#[derive(Debug, Default)]
pub struct Done {
    pub output: Output,
    /// The id of the patch that was applied, for [`Patches::undo`].
    pub patch: Option<String>,
    /// A command ended with a code other than 0.
    pub exited_badly: bool,
}

impl From<Output> for Done {
    fn from(output: Output) -> Self {
        Self {
            output,
            ..Self::default()
        }
    }
}

pub struct Workbench {
    deps: Dependencies,
    pub patches: Arc<Patches>,
    pub snapshots: Arc<Snapshots>,
    pub masks: Masks,
    commands: Commands,
    warnings: Mutex<mpsc::UnboundedReceiver<Warning>>,
}

impl Workbench {
    /// Opens the workbench, and rolls back whatever a killed daemon left half done.
    pub fn open(deps: Dependencies) -> Arc<Self> {
        let (warn, warnings) = mpsc::unbounded_channel();
        let workbench = Arc::new(Self {
            patches: Arc::new(Patches::open(deps.home.path(Kept::Patches))),
            masks: Masks::new(deps.secrets.clone()),
            snapshots: Arc::new(Snapshots::new(deps.home.clone(), deps.settings.clone())),
            commands: Commands::new(Sandboxes::open(&deps.home, warn)),
            warnings: warnings.into(),
            deps,
        });
        tokio::spawn(command::enforce(
            Arc::downgrade(&workbench),
            workbench.deps.settings.clone(),
            workbench.deps.ports.clone(),
        ));
        workbench
    }

    /// Waits for the next urgent message for the user, such as that a file was quarantined.
    pub async fn next_warning(&self) -> Option<Warning> {
        self.warnings.lock().await.recv().await
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.deps.settings.borrow().clone()
    }

    /// The single policy check. A tool can reach files only through the view that this returns.
    fn permit(&self, caller: &Caller, right: Right) -> Result<View> {
        let settings = self.settings();
        allows(&settings.workbench, right)?;
        self.check_caller(caller, right)?;
        let view = View::of(&caller.grant, caller.withheld.narrow(settings), &self.deps)?;
        Ok(
            match right.changes_things() && (right != Right::Command || view.commands_can_write()) {
                true => view.in_own_checkout(&caller.grant),
                false => view,
            },
        )
    }

    /// Fails if `right` is withheld from the caller, or its work has been stopped during this call.
    pub fn check_caller(&self, caller: &Caller, right: Right) -> Result<()> {
        caller.withheld.check(right)?;
        match right.changes_things() {
            true => self.commands.check_not_stopped(caller),
            false => Ok(()),
        }
    }

    /// The folder in which a chat with this grant starts, as the path that the chat uses.
    pub fn start_folder(&self, grant: &Grant) -> Result<String> {
        let view = View::of(grant, self.settings(), &self.deps)?;
        Ok(view.start()?.shown)
    }

    /// The approved folders that a chat with this grant can reach now.
    pub fn reach(&self, grant: &Grant) -> Vec<PathBuf> {
        let view = View::of(grant, self.settings(), &self.deps);
        view.into_iter()
            .flat_map(|view| view.areas)
            .map(|area| area.approved)
            .collect()
    }

    /// A hash that changes when any file that git does not ignore changes.
    pub async fn fingerprint(&self, grant: &Grant) -> Option<u64> {
        let view = View::of(grant, self.settings(), &self.deps).ok()?;
        blocking(move || Ok(find::fingerprint(&view))).await.ok()
    }

    /// Runs a tool call. If `hung_up` is cancelled, a wait for output ends and leaves the output
    /// unread.
    pub async fn call(
        self: &Arc<Self>,
        caller: &Caller,
        call: &ToolCall,
        hung_up: &CancellationToken,
    ) -> Result<Done> {
        let outcome = self.run(caller, call, hung_up).await;
        masks::finish(&self.masks.of(&caller.grant), outcome)
    }

    async fn run(
        self: &Arc<Self>,
        caller: &Caller,
        call: &ToolCall,
        hung_up: &CancellationToken,
    ) -> Result<Done> {
        let mask = self.masks.of(&caller.grant);
        let permit = |right| self.permit(caller, right);
        let output = match call.name.as_str() {
            specs::READ => {
                let (view, input) = (permit(Right::Read)?, call.input()?);
                blocking(move || read::read(&view, &mask, input)).await?
            }
            specs::VIEW_IMAGE => {
                let (view, input) = (permit(Right::Read)?, call.input()?);
                blocking(move || read::view_image(&view, input)).await?
            }
            specs::FIND => {
                let (view, input) = (permit(Right::Read)?, call.input()?);
                blocking(move || find::find(&view, &mask, input)).await?
            }
            specs::DOWNLOAD => {
                download::download(
                    || permit(Right::Download),
                    self.deps.download_hosts,
                    call.input()?,
                )
                .await?
            }
            specs::APPLY_PATCH => {
                let (view, patch::Input { patch }) = (permit(Right::Write)?, call.input()?);
                return self.apply_patch(view, caller, patch).await;
            }
            specs::EXEC => {
                let view = permit(Right::Command)?;
                return self.exec(view, caller, call.input()?, hung_up).await;
            }
            specs::WRITE_STDIN => {
                // This skips `permit`, so that a chat can read how a command ended even after
                // losing the right to run one.
                let settings = self.settings();
                allows(&settings.workbench, Right::Command)?;
                View::of(&caller.grant, settings, &self.deps)?;
                return self.write_stdin(caller, call.input()?, hung_up).await;
            }
            _ => return Err(call.unknown_tool()),
        };
        Ok(output.into())
    }

    async fn apply_patch(&self, view: View, caller: &Caller, patch: String) -> Result<Done> {
        let (patches, id) = (self.patches.clone(), caller.patch.clone());
        let mask = self.masks.of(&caller.grant);
        blocking(move || patch::apply(&view, &mask, &patches, id, &patch)).await
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let failed = |_| {
        Error::new(
            ErrorCode::Internal,
            "Handoff failed inside this tool. Its log says where.",
        )
    };
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}

fn check_count(field: &str, count: usize, least: usize, most: usize) -> Result<()> {
    match (least..=most).contains(&count) {
        true => Ok(()),
        false => Err(Error::invalid(format!(
            "{field} must be from {least} to {most}; it is {count}."
        ))),
    }
}
