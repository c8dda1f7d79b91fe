//! The `exec_command` and `write_stdin` tools.

mod environment;
pub mod keeper;
mod launch;
mod output;
mod process;
mod sandbox;
mod scratch;
mod script;
mod sweep;
mod table;
mod walk;

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use handoff_protocol::{Error, PrivatePorts, settings::Right};
use handoff_settings::LiveSettings;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use self::{launch::Permits, process::Process, script::Script};
pub use self::{
    sandbox::Warning,
    sandbox::{Sandboxes, problem as sandbox_problem},
    sweep::Sweep,
    table::{Commands, Running},
};
use crate::{Caller, Done, Result, Workbench, blocking, check_count, policy::View};

const MAX_COMMANDS: usize = 20;
const MAX_INPUT_BYTES: usize = 100_000;
/// The longest wait for output. ChatGPT abandons a tool call after about a minute.
const LONGEST_POLL_MS: u64 = 50_000;
const INTERRUPT: &str = "\u{3}";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExecInput {
    /// The shell command. Give this or `cmds`.
    cmd: Option<String>,
    /// Several commands for one shell, which goes on after a failure.
    #[schemars(length(min = 1, max = MAX_COMMANDS))]
    cmds: Option<Vec<String>>,
    /// The folder to start in; the workspace unless given.
    workdir: Option<String>,
    /// Run it in a terminal, so that you can type into it.
    tty: Option<bool>,
    /// How long to wait before returning, from 250 to 30000; 10000 unless given.
    yield_time_ms: Option<u64>,
    /// The shell; the user's unless given.
    shell: Option<String>,
    /// Start it as a login shell; true unless given.
    login: Option<bool>,
    /// The most output to return. The middle is left out.
    max_output_tokens: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StdinInput {
    /// From exec_command.
    session_id: u32,
    /// What to type. Leave it out to wait for output. Without a tty, only U+0003 (Ctrl-C).
    chars: Option<String>,
    /// How long to wait: 5000 to 50000 for output, or 250 to 30000 after typing.
    yield_time_ms: Option<u64>,
    /// The most output to return. The middle is left out.
    max_output_tokens: Option<usize>,
}

/// The result of a check command that the user supplied.
#[derive(Debug)]
pub struct Checked {
    /// `None` if the command timed out.
    pub exit_code: Option<u32>,
    pub output: String,
}

impl ExecInput {
    fn workdir(&self, view: &View) -> Result<crate::policy::ResolvedPath> {
        let workdir = match self
            .workdir
            .as_deref()
            .filter(|workdir| !workdir.is_empty())
        {
            Some(workdir) => view.clone().starting_at(&view.start()?).find(workdir)?,
            None => view.start()?,
        };
        if !workdir.is_folder() {
            return Err(Error::invalid(format!(
                "{} is not a folder; pass another workdir.",
                workdir.shown
            )));
        }
        Ok(workdir)
    }
}

impl Workbench {
    /// If the command only runs `apply_patch`, returns its patch and the view to apply it in.
    pub(crate) fn patch_in_command(
        &self,
        view: &View,
        caller: &Caller,
        input: &ExecInput,
    ) -> Result<Option<(View, String)>> {
        let Some((folder, patch)) = input.cmd.as_deref().and_then(script::patch_in) else {
            return Ok(None);
        };
        let mut view = self
            .permit(caller, Right::Write)?
            .starting_at(&input.workdir(view)?);
        if let Some(folder) = folder {
            view = view.clone().starting_at(&view.find(folder)?);
        }
        Ok(Some((view, patch.into())))
    }

    pub(crate) async fn exec(
        self: &Arc<Self>,
        view: View,
        caller: &Caller,
        input: ExecInput,
        hung_up: &CancellationToken,
    ) -> Result<Done> {
        let started = Instant::now();
        if let Some((view, patch)) = self.patch_in_command(&view, caller, &input)? {
            return self.apply_patch(view, caller, patch).await;
        }
        let workdir = input.workdir(&view)?;
        crate::masks::refuse_marker(input.cmd.iter().chain(input.cmds.iter().flatten()))?;
        let script = Script::of(&view, &input)?;
        self.commands.check_room(&caller.owner)?;
        let process = self.start(view, caller, workdir, script).await?;
        let wait = input.yield_time_ms.unwrap_or(10_000).clamp(250, 30_000);
        self.collect(&process, wait, false, hung_up).await?;
        Ok(self.commands.report(
            &process,
            started,
            input.max_output_tokens,
            &self.masks.of(&caller.grant),
        ))
    }

    async fn start(
        self: &Arc<Self>,
        view: View,
        caller: &Caller,
        workdir: crate::policy::ResolvedPath,
        script: Script,
    ) -> Result<Arc<Process>> {
        let (this, caller) = (self.clone(), caller.clone());
        blocking(move || {
            let launch = launch::prepare(&this, &view, &caller, &workdir, script)?;
            let process = this.commands.start(caller, launch)?;
            // The settings may have changed while the command was starting.
            this.end_if_forbidden(&process);
            Ok(process)
        })
        .await
    }

    async fn collect(
        &self,
        process: &Process,
        wait_ms: u64,
        until_output: bool,
        hung_up: &CancellationToken,
    ) -> Result<()> {
        let waited = tokio::time::timeout(
            Duration::from_millis(wait_ms),
            process.settled(until_output),
        );
        match hung_up.run_until_cancelled(waited).await {
            Some(_) => Ok(()),
            None => Err(Error::conflict(format!(
                "The caller hung up. The command has session ID {}.",
                process.id
            ))),
        }
    }

    pub(crate) async fn write_stdin(
        &self,
        caller: &Caller,
        input: StdinInput,
        hung_up: &CancellationToken,
    ) -> Result<Done> {
        let started = Instant::now();
        let process = self.commands.find(&caller.owner, input.session_id)?;
        let chars = input.chars.unwrap_or_default();
        check_count("The length of chars", chars.len(), 0, MAX_INPUT_BYTES)?;
        let wait = input.yield_time_ms.unwrap_or(250);
        if chars.is_empty() {
            self.collect(&process, wait.clamp(5_000, LONGEST_POLL_MS), true, hung_up)
                .await?;
        } else {
            caller.withheld.check(Right::Command)?;
            process.type_in(chars)?;
            self.collect(&process, wait.clamp(250, 30_000), false, hung_up)
                .await?;
        }
        Ok(self.commands.report(
            &process,
            started,
            input.max_output_tokens,
            &self.masks.of(&caller.grant),
        ))
    }

    /// Runs a check command to completion, under the same policy as a model's command. Dropping the
    /// future ends the command.
    pub async fn check(
        self: &Arc<Self>,
        caller: &Caller,
        command: &str,
        limit: Duration,
    ) -> Result<Checked> {
        let view = self.permit(caller, Right::Command)?;
        let input = ExecInput {
            cmd: Some(command.into()),
            ..ExecInput::default()
        };
        let (script, workdir) = (Script::of(&view, &input)?, view.start()?);
        let _ending = table::EndOnDrop(&self.commands, &caller.owner);
        let process = self.start(view, caller, workdir, script).await?;
        let _ = tokio::time::timeout(limit, process.settled(false)).await;
        let taken = process.take(output::BUDGET, &self.masks.of(&caller.grant));
        // Make sure that none of its processes can still write after this call returns.
        process.end("it ran out of time");
        process.settled(false).await;
        Ok(Checked {
            exit_code: taken.exit_code,
            output: taken.text,
        })
    }

    /// Reminders about the owner's unread or unpolled commands, to attach to another tool result.
    pub fn reminders(&self, owner: &str) -> Vec<String> {
        self.commands.reminders(owner)
    }

    pub fn running(&self) -> Vec<Running> {
        self.commands.running()
    }

    pub fn has_commands(&self, owner: &str) -> bool {
        self.running().iter().any(|command| command.owner == owner)
    }

    /// Waits until the owner's current commands have ended.
    pub async fn commands_ended(&self, owner: &str) {
        for process in self.commands.all() {
            if process.caller.owner == owner {
                process.settled(false).await;
            }
        }
    }

    /// Ends the owner's commands. Their output can still be read.
    pub fn end_commands(&self, owner: &str, why: &str) {
        self.commands.end(owner, why);
    }

    /// Ends every command, waits for them to exit and removes the scratch space.
    pub async fn close(&self) {
        let all = self.commands.all();
        all.iter()
            .for_each(|process| process.end("the daemon stopped"));
        for process in all {
            process.settled(false).await;
        }
        let folder = self.commands.sandboxes.scratch.folder.clone();
        let _ = tokio::task::spawn_blocking(move || scratch::remove(&folder)).await;
    }

    fn end_if_forbidden(&self, process: &Process) {
        match self.permit(&process.caller, Right::Command) {
            Ok(view) if process.permits.are_within(&Permits::of(self, &view)) => {}
            Ok(_) => process.end("what commands may reach has narrowed; run it again"),
            Err(refusal) => process.end(&refusal.message),
        }
    }
}

/// Watches the settings and private ports, and ends any command that has more access than they now
/// allow.
pub async fn enforce(workbench: Weak<Workbench>, mut settings: LiveSettings, ports: PrivatePorts) {
    let mut ports = ports.watch();
    loop {
        let changed = tokio::select! {
            changed = settings.changed() => changed,
            changed = ports.changed() => changed,
        };
        let (Ok(()), Some(workbench)) = (changed, workbench.upgrade()) else {
            return;
        };
        for process in workbench.commands.all() {
            workbench.end_if_forbidden(&process);
        }
    }
}
