//! Generated steps, taken by the reference model and by the real thing.

use std::{collections::BTreeSet, fs};

use handoff_protocol::{
    ErrorCode, Reason, Status, TaskId, TaskView, Timestamp,
    api::{Created, HookWait, ListQuery, WaitQuery},
    backend::Intent,
    message::MessageKind,
    settings::BackendKind,
};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::{
    model::{self, Happening, Life},
    rig::{Machine, question, submit},
};
use crate::{
    Queue, Result,
    lifecycle::{Event, State},
    sending::{ChatAssignment, Outgoing},
};

const CONVERSATIONS: [&str; 2] = ["left", "right"];

/// Endings are rare, so that tasks get far before they meet one.
fn happening() -> impl Strategy<Value = Happening> {
    use Happening::*;
    let reasons = vec![
        Reason::DeliveryUnknown,
        Reason::NotFetched,
        Reason::NotSubmitted,
    ];
    prop_oneof![
        10 => select(vec![Claim, Fence]),
        10 => select(vec![Release, Receipt, ProvenNotSent, CardShown, CardCleared]),
        2 => select(vec![Fetch, Fetch, Paste]),
        1 => select(reasons).prop_map(TimeOut),
        2 => select(vec![Submit("this"), Submit("that"), Fail, Cancel]),
    ]
}

/// `None`: it is not the lifecycle's to know.
fn event(happening: Happening) -> Option<Event> {
    Some(match happening {
        Happening::Claim => Event::Claim,
        Happening::Release => Event::Release,
        Happening::Fence => Event::Fence,
        Happening::Receipt => Event::Receipt,
        Happening::ProvenNotSent => Event::NotSent,
        Happening::Fetch => Event::Fetch,
        Happening::CardShown => Event::ApprovalShown,
        Happening::CardCleared => Event::ApprovalCleared,
        Happening::Submit(_) => Event::Submit,
        Happening::Fail => Event::Fail(Reason::TurnFailed.into()),
        Happening::TimeOut(reason) => Event::TimeOut(reason.into()),
        Happening::Cancel => Event::Cancel,
        Happening::Paste => return None,
    })
}

fn check_lifecycle(happenings: Vec<Happening>) {
    let mut life = Life::default();
    let mut state = State {
        status: Status::Queued,
        problem: None,
        fenced: false,
        outcome: 0,
        timed_out: false,
        dispatched_at: None,
        processing_at: None,
        finished_at: None,
    };
    let mut clicks = 0;
    for (now, happening) in (1..).zip(happenings) {
        let Some(event) = event(happening) else {
            continue;
        };
        let addenda = life.addenda.len();
        life.take(happening);
        if life.addenda.len() > addenda {
            state = state.step(&Event::Addendum, Timestamp(now)).unwrap();
        }
        if let Some(next) = state.step(&event, Timestamp(now)) {
            if matches!(state.status, Status::Completed | Status::Cancelled) {
                assert_eq!(next, state, "{happening:?} changed what is final");
            }
            clicks += i32::from(event == Event::Fence) - i32::from(event == Event::NotSent);
            state = next;
        }
        let status = life.status();
        assert_eq!(state.status, status, "after {happening:?}");
        assert_eq!(clicks, i32::from(life.may_be_sent));
        assert_eq!(state.outcome, life.outcomes);
        assert_eq!(state.finished_at.is_none(), status.is_open());
        let needs_reason = [Status::WaitingApproval, Status::Failed, Status::TimedOut];
        assert_eq!(state.problem.is_some(), needs_reason.contains(&status));
    }
}

#[derive(Debug, Clone, Copy)]
enum Step {
    Create(u8),
    /// On the task this many back from the newest.
    On(usize, Action),
    Announce(&'static str),
    Crash,
}

#[derive(Debug, Clone, Copy)]
enum Action {
    Live(Happening),
    Retry { manual: bool },
    Remove,
    Bind(&'static str),
    MarkFetched(Option<Status>),
}

fn step() -> impl Strategy<Value = Step> {
    let conversation = || select(&CONVERSATIONS[..]);
    let action = prop_oneof![
        24 => happening().prop_map(Action::Live),
        1 => any::<bool>().prop_map(|manual| Action::Retry { manual }),
        1 => Just(Action::Remove),
        3 => conversation().prop_map(Action::Bind),
        1 => select(vec![None, None, Some(Status::TimedOut)]).prop_map(Action::MarkFetched),
    ];
    prop_oneof![
        2 => (0..3u8).prop_map(Step::Create),
        30 => (0..3usize, action).prop_map(|(back, action)| Step::On(back, action)),
        8 => conversation().prop_map(Step::Announce),
        1 => Just(Step::Crash),
    ]
}

/// Chance alone seldom takes a task past the fence, so some steps come as the start of a send.
fn steps() -> impl Strategy<Value = Vec<Step>> {
    use Happening::*;
    let send = [Claim, Fence, ProvenNotSent, Claim, Fence, Receipt];
    let sending = (0..3u8, 2..=send.len()).prop_map(move |(number, count)| {
        let steps = send.map(|happening| Step::On(0, Action::Live(happening)));
        [&[Step::Create(number)], &steps[..count]].concat()
    });
    let run = prop_oneof![1 => sending, 16 => vec(step(), 1)];
    vec(run, 1..100).prop_map(|runs| runs.concat())
}

/// The real queue, and the model of each of its tasks, oldest first.
struct Pair {
    machine: Machine,
    queue: Queue,
    tasks: Vec<(TaskId, model::Task)>,
}

fn accepted<T>(outcome: Result<T>) -> Option<T> {
    outcome
        .map_err(|error| assert_eq!(error.code, ErrorCode::Conflict, "{error}"))
        .ok()
}

impl Pair {
    async fn take(&mut self, step: Step) {
        match step {
            Step::Create(number) => {
                let prompt = format!("question {number}");
                let created = self.queue.create(question(&prompt), None).await;
                self.admit(created.unwrap(), prompt, false);
            }
            Step::On(_, _) if self.tasks.is_empty() => {}
            Step::On(back, action) => {
                let index = self.tasks.len() - 1 - back % self.tasks.len();
                self.act(index, action).await;
            }
            Step::Announce(conversation) => self.announce(conversation).await,
            Step::Crash => self.queue = self.machine.open().await.unwrap(),
        }
    }

    /// An identical question that is still open is that task.
    fn admit(&mut self, created: Created, prompt: String, by_hand: bool) -> &mut model::Task {
        let is_twin = |task: &model::Task| task.is_open() && task.prompt == prompt;
        assert_eq!(
            created.existing,
            self.tasks.iter().any(|(_, task)| is_twin(task))
        );
        let id = created.task.task_id;
        if !created.existing {
            let mut task = model::Task {
                prompt: prompt.clone(),
                ..model::Task::default()
            };
            task.life.by_hand = by_hand;
            self.tasks.push((id.clone(), task));
        }
        let (_, task) = self.tasks.iter_mut().find(|(own, _)| *own == id).unwrap();
        assert!(is_twin(task));
        task
    }

    async fn act(&mut self, index: usize, action: Action) {
        let queue = &self.queue;
        let (id, task) = &mut self.tasks[index];
        match action {
            // A lane has no receipt to give for a message that was never fenced.
            Action::Live(Happening::Receipt) if !task.life.may_be_sent => {}
            Action::Live(happening) => {
                let real = accepted(happen(queue, id, happening).await).is_some();
                assert_eq!(real, task.take(happening), "{happening:?} on {task:?}");
            }
            Action::Retry { manual } => {
                let retry = handoff_protocol::api::Retry {
                    manual,
                    ..Default::default()
                };
                let created = accepted(queue.retry(id, retry, None).await);
                assert_eq!(created.is_some(), !task.is_open());
                if let Some(created) = created {
                    let old = task.clone();
                    let new = self.admit(created, old.prompt, manual);
                    for conversation in old.told.into_keys() {
                        new.told.entry(conversation).or_default();
                    }
                }
            }
            Action::Remove => {
                let removed = accepted(queue.remove(id).await).is_some();
                assert_eq!(removed, !task.is_open());
                if removed {
                    self.tasks.remove(index);
                }
            }
            Action::Bind(conversation) => {
                queue.bind(conversation, id).await.unwrap();
                task.told.entry(conversation).or_default();
            }
            Action::MarkFetched(stale) => {
                let seen = stale.unwrap_or(task.life.status());
                queue
                    .outcome_fetched(id, seen, task.life.addenda.len())
                    .await
                    .unwrap();
                task.outcome_fetched |= seen == task.life.status() && !task.is_open();
            }
        }
    }

    async fn announce(&mut self, conversation: &'static str) {
        let hook = HookWait {
            conversation: conversation.into(),
            wait_ms: 0,
            since: Timestamp(0),
        };
        let announcement = self.queue.await_announcement(&hook).await.unwrap();
        let (mut outcomes, mut open) = (Vec::new(), Vec::new());
        for (id, task) in &mut self.tasks {
            if !task.is_pending_for(conversation) {
                continue;
            }
            if task.is_open() {
                open.push(id.clone());
            } else {
                outcomes.push(id.clone());
                let times = task.told.entry(conversation).or_default();
                *times += 1;
                assert!(*times <= 3);
            }
        }
        let ids = |views: Vec<TaskView>| Vec::from_iter(views.into_iter().map(|view| view.task_id));
        assert_eq!(ids(announcement.outcomes), outcomes);
        assert_eq!(ids(announcement.open), open);
    }

    async fn compare(&self) {
        let with_answer = WaitQuery {
            answer: true,
            ..WaitQuery::default()
        };
        for (id, task) in &self.tasks {
            let real = self.queue.wait(id, &with_answer).await.unwrap();
            assert_eq!(real.task.status, task.life.status(), "{task:?}");
            assert_eq!(real.task.fetched, task.outcome_fetched, "{task:?}");
            let addenda = real.task.addenda.iter();
            assert!(
                addenda
                    .map(|addendum| &addendum.answer.result)
                    .eq(&task.life.addenda)
            );
            let result = real.answer.map(|answer| answer.result);
            assert_eq!(result.as_deref(), task.life.result);
            let messages = self.queue.messages(id).await.unwrap();
            assert_eq!(messages.len(), usize::from(task.life.may_be_sent));
        }
        let all = ListQuery {
            limit: Some(1_000),
            ..ListQuery::default()
        };
        assert_eq!(self.queue.list(&all).await.unwrap().len(), self.tasks.len());

        let home = &self.machine.home;
        let markers = fs::read_dir(home.pending_markers()).unwrap();
        let pending = CONVERSATIONS
            .into_iter()
            .filter(|name| self.tasks.iter().any(|(_, task)| task.is_pending_for(name)));
        assert_eq!(
            BTreeSet::from_iter(markers.map(|entry| entry.unwrap().path())),
            BTreeSet::from_iter(pending.map(|name| home.pending_marker(name)))
        );
    }
}

/// Through the same calls as a lane, the connector and the local API make.
async fn happen(queue: &Queue, id: &TaskId, happening: Happening) -> Result<()> {
    let first = Outgoing {
        kind: MessageKind::Dispatch,
        after_outage: false,
        first: true,
    };
    match happening {
        Happening::Fence => {
            let (assignment, intent) = (
                ChatAssignment::in_new_chat(BackendKind::Browser),
                Intent::default(),
            );
            queue.fence(id, &assignment, first, &intent).await.map(drop)
        }
        Happening::Receipt => queue.record_receipt(id).await,
        Happening::ProvenNotSent => queue.void_message(id, Some(Event::NotSent)).await,
        Happening::Fetch => queue.fetch(id).await.map(drop),
        Happening::Submit(text) => submit(queue, id, text).await.map(drop),
        Happening::Cancel => queue.cancel(id).await.map(drop),
        Happening::Paste => queue.paste(id, false).await.map(drop),
        other => queue.apply(id, event(other).unwrap()).await.map(drop),
    }
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn check_queue(steps: Vec<Step>) {
    let machine = Machine::new(|_| {});
    let mut pair = Pair {
        queue: machine.open().await.unwrap(),
        machine,
        tasks: Vec::new(),
    };
    for step in [Step::Create(0)].into_iter().chain(steps) {
        pair.take(step).await;
        pair.compare().await;
    }
}

fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(cases(2_000))]

    #[test]
    fn the_lifecycle_agrees_with_the_model(happenings in vec(happening(), 1..30)) {
        check_lifecycle(happenings);
    }
}

proptest! {
    #![proptest_config(cases(10))]

    #[test]
    fn the_queue_agrees_with_the_model(steps in steps()) {
        check_queue(steps);
    }
}
