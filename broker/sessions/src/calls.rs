//! Handles a call to a local tool: identifies the caller, checks its rights, runs the tool and
//! records the result.

use std::{panic::AssertUnwindSafe, time::Instant};

use futures::FutureExt;
use handoff_browser::{debugging_ports, own_profiles, profiles};
use handoff_desktop::{Browser, Permit};
use handoff_protocol::{
    Error, paging,
    settings::Right,
    tools::{Effect, Output, ToolCall, ToolSpec},
};
use handoff_settings::{BrowserEndpoint, BrowserSettings, Home};
use handoff_workbench::{self as workbench, Done, Grant, Withheld};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use crate::{
    Result, Sessions, binding::Caller, failed_inside, run_to_completion, store::sessions, tools,
};

/// The size limit for a tool result together with the messages attached to it.
const WHOLE_RESULT: usize = paging::PAGE_WEIGHT + 2_000;

/// The two apps that the user adds to ChatGPT.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum App {
    Core,
    Desktop,
}

impl App {
    fn tools(self) -> Vec<ToolSpec> {
        match self {
            Self::Core => [workbench::tools(), tools::specs()].concat(),
            Self::Desktop => handoff_desktop::tools(),
        }
    }

    fn effect_of(self, tool: &str) -> Option<Effect> {
        static EFFECTS: std::sync::LazyLock<Vec<(App, &str, Effect)>> =
            std::sync::LazyLock::new(|| {
                let of = |app: App| {
                    app.tools()
                        .into_iter()
                        .map(move |spec| (app, spec.name, spec.effect))
                };
                of(App::Core).chain(of(App::Desktop)).collect()
            });
        EFFECTS
            .iter()
            .find(|(app, name, _)| (*app, *name) == (self, tool))
            .map(|(.., effect)| *effect)
    }
}

fn digest(call: &ToolCall) -> String {
    hex::encode(Sha256::digest(
        serde_json::json!([call.name, call.arguments]).to_string(),
    ))
}

/// The browser in which Handoff works, which the desktop tools must not touch.
fn guarded_browser(home: &Home, browser: &BrowserSettings) -> Browser {
    let mut profiles = match browser.endpoint {
        BrowserEndpoint::Everyday => profiles(browser),
        _ => Vec::new(),
    };
    profiles.extend(own_profiles(home, browser));
    Browser {
        profiles,
        ports: debugging_ports(home, browser),
    }
}

impl Sessions {
    /// Lists an app's tools. ChatGPT caches the list, so it ignores the user's current rights,
    /// which each call checks instead.
    pub fn tools(&self, app: App) -> Vec<ToolSpec> {
        match app == App::Desktop || self.settings().workbench.is_in_use() {
            true => app.tools(),
            false => Vec::new(),
        }
    }

    /// Runs a tool call in its own async task, so that the result is recorded even if the caller
    /// disconnects.
    pub async fn call(&self, app: App, call: ToolCall) -> Result<Output> {
        let effect = app
            .effect_of(&call.name)
            .ok_or_else(|| call.unknown_tool())?;
        let (this, hung_up) = (self.clone(), CancellationToken::new());
        let _hanging_up = hung_up.clone().drop_guard();
        run_to_completion(async move { this.serve(app, &call, effect, &hung_up).await }).await
    }

    async fn serve(
        &self,
        app: App,
        call: &ToolCall,
        effect: Effect,
        hung_up: &CancellationToken,
    ) -> Result<Output> {
        self.deps.watcher.catch_up().await;
        // Binding may end the chat's earlier work. It comes before `began`, so that this call does
        // not count as stopped.
        self.bind_to_served_task(call).await?;
        let began = Instant::now();
        let caller = self.caller(call).await?;
        let id = &caller.session.view.id;
        let mut begun = None;
        let mut outcome = match self.admit(app, &caller, call).await {
            Err(refusal) => Err(refusal),
            Ok((grant, withheld)) => {
                let holder = workbench::Caller {
                    withheld,
                    ..workbench::Caller::new(grant, id.to_string(), began)
                };
                // A call that can change things is recorded before it runs, so the record misses no
                // change.
                if effect != Effect::ReadOnly {
                    let mut entry = self.entry_of_call(id, call, None, None);
                    entry
                        .call
                        .iter_mut()
                        .for_each(|call| call.patch = Some((holder.patch.clone(), 0)));
                    begun = self.record(vec![entry]).await?;
                }
                let run = AssertUnwindSafe(self.run_tool(app, &caller, &holder, call, hung_up))
                    .catch_unwind();
                let mut outcome = run.await.unwrap_or_else(|_| Err(failed_inside()));
                if !hung_up.is_cancelled() {
                    self.add_notes(&caller, &mut outcome).await;
                }
                outcome
            }
        };
        let recorded = self
            .record(vec![self.entry_of_call(id, call, Some(&outcome), begun)])
            .await;
        if let (Err(error), None) = (recorded, begun) {
            outcome = Err(error);
        }
        outcome.map(|done| done.output)
    }

    /// Checks that the caller may use the app. Returns its grant and the rights that it lacks at
    /// the moment.
    async fn admit(&self, app: App, caller: &Caller, call: &ToolCall) -> Result<(Grant, Withheld)> {
        let settings = &self.settings().workbench;
        workbench::switched_on(settings, false)?;
        let is_on = match app {
            App::Core => settings.is_in_use(),
            App::Desktop => [Right::Screen, Right::Control, Right::Clipboard]
                .iter()
                .any(|right| settings.allow.contains(right)),
        };
        if !is_on {
            let command = if app == App::Core {
                "handoff roots add"
            } else {
                "handoff allow screen"
            };
            return Err(Error::conflict(format!(
                "TOOL_DISABLED: The user has not switched these tools on. They can run `{command}`."
            )));
        }
        let grant = self.grant(caller).await?;
        // A stopped chat may still call `write_stdin`, to read how its commands ended.
        if caller.prime.run.stopped && call.name != "write_stdin" {
            return Err(Error::conflict(format!(
                "STOPPED: The user has stopped this work. End your turn. They can let it go on with `handoff sessions resume {}`.",
                caller.prime.view.id
            )));
        }
        let reach = self.deps.workbench.reach(&grant);
        if !reach.iter().all(|folder| {
            caller.prime.reach.contains(folder) && caller.session.reach.contains(folder)
        }) {
            let ids = [&caller.prime, &caller.session].map(|session| session.view.id.clone());
            let widened = self.write(move |db| {
                Box::pin(async move {
                    sessions::widen_reach(db, &ids[0], &reach).await?;
                    sessions::widen_reach(db, &ids[1], &reach).await
                })
            });
            widened.await?;
        }
        if !caller.is_attributed() {
            return Ok((grant, Withheld::default()));
        }
        let (member, prime) = (&caller.session.view.id, &caller.prime.view.id);
        let decided = self.update_run(prime, |run, context| {
            let standing = run.standing(member, caller.is_admitted(), context);
            Ok((
                standing,
                run.on_call(member, &digest(call), standing, context),
            ))
        });
        match decided.await? {
            (_, Some(pause)) => Err(Error::conflict(pause)),
            (standing, None) => Ok((grant, standing.withheld(prime, settings.sandbox))),
        }
    }

    pub(crate) async fn acknowledge(&self, caller: &Caller) -> Result<()> {
        let member = &caller.session.view.id;
        let acknowledged = self.update_run(&caller.prime.view.id, |run, context| {
            run.acknowledge(member, context);
            Ok(())
        });
        acknowledged.await
    }

    async fn run_tool(
        &self,
        app: App,
        caller: &Caller,
        holder: &workbench::Caller,
        call: &ToolCall,
        hung_up: &CancellationToken,
    ) -> Result<Done> {
        self.learn_from_attached(caller, &holder.grant).await?;
        let mut output = match call.name.as_str() {
            _ if app == App::Desktop => self.use_desktop(holder.clone(), call.clone()).await?,
            tools::SESSION => {
                self.session_tool(caller, &holder.grant, call.input()?)
                    .await?
            }
            tools::AGENTS => {
                self.agents_tool(
                    caller,
                    &holder.withheld,
                    call.input()?,
                    digest(call),
                    hung_up,
                )
                .await?
            }
            tools::FINISH => self.finish_tool(caller, call.input()?, hung_up).await?,
            _ => {
                let author =
                    (caller.prime.run).author(&caller.prime.view.id, &caller.session.view.id);
                return self
                    .call_with_snapshots(author, holder, call, hung_up)
                    .await;
            }
        };
        let mask = self.deps.workbench.masks.of(&holder.grant);
        mask.apply_to_json(&mut output.body);
        (output.structured.iter_mut()).for_each(|fields| mask.apply_to_json(fields));
        Ok(output.into())
    }

    async fn use_desktop(&self, holder: workbench::Caller, call: ToolCall) -> Result<Output> {
        let this = self.clone();
        let permit = Permit {
            workbench: self.deps.workbench.clone(),
            caller: holder,
            stop: self.closing.clone(),
        };
        let work = tokio::task::spawn_blocking(move || {
            let browser = guarded_browser(&this.deps.home, &this.settings().browser);
            this.desktop.call(&call, &browser, permit)
        });
        work.await.map_err(|_| failed_inside())?
    }

    /// Attaches the chat's waiting messages and command reminders to a tool result.
    async fn add_notes(&self, caller: &Caller, outcome: &mut Result<Done>) {
        let id = &caller.session.view.id;
        let mut notes = self.deps.workbench.reminders(id.as_str());
        let (mut text, structured) = match &*outcome {
            Ok(done) => (
                done.output.text(),
                done.output.structured.as_ref().map(Value::to_string),
            ),
            Err(error) => (error.message.clone(), None),
        };
        if caller.is_attributed() {
            let used = paging::weight(&text)
                + structured.map_or(0, |json| json.len())
                + notes.iter().map(String::len).sum::<usize>();
            let offer = self.update_run(&caller.prime.view.id, |run, context| {
                Ok(run.offer(id, WHOLE_RESULT.saturating_sub(used), context))
            });
            // If the offer cannot be saved, the messages wait for the next call.
            notes.extend(offer.await.unwrap_or_default());
        }
        if notes.is_empty() {
            return;
        }
        text += &format!("\n\n--- From Handoff ---\n{}", notes.join("\n\n"));
        match outcome {
            Ok(done) => done.output.body = text.into(),
            Err(error) => error.message = text,
        }
    }
}
