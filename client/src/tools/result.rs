//! `handoff_get_result`.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use handoff_protocol::{
    Answer, AnsweredBy, Error, ResultMetadata, Status, TaskId, TaskView, Via,
    changes::Changes,
    coverage::Coverage,
    findings::{self, Finding},
    limits, paging, returned_files,
    tools::StatusOutput,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::host::{Allowance, no_such_page};
use crate::Client;

const LONGEST_WAIT_SECONDS: u16 = Allowance::ANY_HOST.seconds;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    /// The id that handoff_create_task returned.
    task_id: TaskId,
    /// How long to wait for an outcome. Default: 0.
    #[schemars(range(min = 0, max = LONGEST_WAIT_SECONDS))]
    wait_seconds: Option<f64>,
    /// The page of a long answer to return: the nextPage of the reply before. Default: 1.
    #[schemars(range(min = 1))]
    page: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Output {
    /// First, so that it survives a host that cuts the end off.
    #[serde(flatten)]
    paging: Option<Paging>,
    #[serde(flatten)]
    status: StatusOutput,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_hint: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    coverage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    answered_by: Option<AnsweredBy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    via: Option<Via>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chat_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<ChangedFiles>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<ResultMetadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    returned_files: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    findings_checked: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    addenda: Vec<AddendumPart>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<String>,
}

/// What the task changed on disk, in a size that fits beside a page.
#[derive(Serialize)]
struct ChangedFiles {
    summary: String,
    files: Vec<String>,
}

impl ChangedFiles {
    const BUDGET: usize = 1_500;

    fn new(id: &TaskId, changes: &Changes) -> Self {
        let next = match &changes.undone_by {
            Some(_) => " The user has undone it since.".into(),
            None if changes.files.is_empty() => String::new(),
            None => format!(
                " `handoff diff {id}` prints the change, and the user can take it back with `handoff undo {id}`."
            ),
        };
        let warnings = Vec::from_iter(changes.problem.iter().chain(&changes.warnings).cloned());
        let problem = (!warnings.is_empty())
            .then(|| format!(" {}", paging::shortened(&warnings.join(" "), 600)));
        Self {
            summary: format!(
                "{}, by Handoff's own snapshots.{next}{}",
                changes.headline(),
                problem.unwrap_or_default()
            ),
            files: changes.lines(Self::BUDGET),
        }
    }
}

/// A long addendum continues on the next page under the same number.
#[derive(Clone, Serialize)]
struct AddendumPart {
    number: usize,
    result: String,
}

#[derive(Default)]
struct Page {
    result: String,
    findings: Vec<Finding>,
    addenda: Vec<AddendumPart>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Paging {
    page: usize,
    pages: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_page: Option<usize>,
}

struct Paged {
    task: TaskId,
    pages: Vec<Page>,
    metadata: Option<ResultMetadata>,
    returned_files: Option<String>,
    findings_checked: Option<String>,
    /// How many the pages hold.
    addenda: usize,
}

impl Paged {
    /// The findings follow the result, and the addenda come last. `None`: there is none of them.
    fn new(task: &TaskView, answer: Option<Answer>, allowance: Allowance) -> Option<Self> {
        const PART_WEIGHT: usize = 100;
        const FILES_WEIGHT: usize = 1_500;
        let has_lists = task.coverage.as_ref().is_some_and(|it| !it.is_complete());
        let budget = allowance.page_budget - usize::from(has_lists) * Coverage::REPORT_WEIGHT;
        let returned_files =
            returned_files::report(&task.task_id, &task.returned_files(answer.as_ref()))
                .map(|report| paging::shortened(&report, FILES_WEIGHT));
        let budget = budget - returned_files.as_deref().map_or(0, paging::weight);
        let result = answer.as_ref().map(Answer::prose).unwrap_or_default();
        let page_of = |text: &str| Page {
            result: text.into(),
            ..Page::default()
        };
        let mut pages: Vec<_> = paging::split(&result, budget)
            .into_iter()
            .map(page_of)
            .collect();
        let mut used = pages
            .last()
            .map_or(budget, |page| paging::weight(&page.result));
        let mut make_room = |pages: &mut Vec<Page>, weight: usize| {
            if used + weight > budget {
                pages.push(Page::default());
                used = 0;
            }
            used += weight;
        };
        let listed = answer
            .as_ref()
            .and_then(|answer| answer.findings.as_deref());
        for finding in listed.unwrap_or_default() {
            let weight =
                |it: &Finding| paging::plain_weight(&format!("{:#}", json!(it))) + PART_WEIGHT;
            let finding = match weight(finding) > budget {
                // It has six texts, and their names need room too.
                true => finding.shortened(budget / 7),
                false => finding.clone(),
            };
            make_room(&mut pages, weight(&finding));
            pages.last_mut()?.findings.push(finding);
        }
        for (number, addendum) in (1..).zip(&task.addenda) {
            for text in paging::split(&addendum.answer.text(), budget - PART_WEIGHT) {
                make_room(&mut pages, paging::weight(text) + PART_WEIGHT);
                let result = text.into();
                pages
                    .last_mut()?
                    .addenda
                    .push(AddendumPart { number, result });
            }
        }
        // A review that found nothing may be no more than its empty list.
        if pages.is_empty() && answer.is_some() {
            pages.push(Page::default());
        }
        let findings_checked = listed.map(findings::summary);
        (!pages.is_empty()).then(|| Self {
            task: task.task_id.clone(),
            pages,
            metadata: answer.and_then(|answer| answer.metadata).map(shortened),
            returned_files,
            findings_checked,
            addenda: task.addenda.len(),
        })
    }
}

/// Metadata is stored at any length, but must fit beside the first page.
fn shortened(mut metadata: ResultMetadata) -> ResultMetadata {
    const OTHER_WEIGHT: usize = 400;
    if let Some(summary) = &mut metadata.summary
        && summary.chars().count() > limits::SUMMARY
    {
        *summary = paging::shortened(summary, limits::SUMMARY);
    }
    if let Some(other) = &mut metadata.other
        && paging::weight(&other.to_string()) > OTHER_WEIGHT
    {
        *other = paging::shortened(&other.to_string(), OTHER_WEIGHT).into();
    }
    metadata
}

/// The answer that is being read, so that it is not fetched and cut anew for each page. An answer
/// never changes, but may gain an addendum.
#[derive(Default)]
pub struct Reading(Mutex<Option<Arc<Paged>>>);

impl Reading {
    fn answer(&self) -> MutexGuard<'_, Option<Arc<Paged>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub async fn run(
    client: &Client,
    reading: &Reading,
    input: Input,
    allowance: Allowance,
) -> Result<Output, Error> {
    let seconds = input.wait_seconds.unwrap_or(0.0);
    if !(0.0..=LONGEST_WAIT_SECONDS.into()).contains(&seconds) {
        return Err(Error::invalid(format!(
            "waitSeconds is {seconds}; pass 0 to {LONGEST_WAIT_SECONDS}, and call again to wait longer"
        )));
    }
    let wait = Duration::from_secs_f64(seconds);
    let id = &input.task_id;
    let kept = reading.answer().clone().filter(|kept| kept.task == *id);
    let mut changes = None;
    let still_whole = match kept {
        Some(kept) => Some((client.task(id).await?, kept))
            .filter(|(task, kept)| task.addenda.len() == kept.addenda),
        None => None,
    };
    let (task, answer) = match still_whole {
        Some((task, kept)) => (task, Some(kept)),
        None => {
            let progress = client.wait(id, Some(wait), |_| {}).await?;
            changes = progress.changes;
            let paged = Paged::new(&progress.task, progress.answer, allowance);
            (progress.task, paged.map(Arc::new))
        }
    };
    let mut output = output(&task, answer.as_deref(), input.page.unwrap_or(1))?;
    output.changes = changes.map(|changes| ChangedFiles::new(id, &changes));
    *reading.answer() = answer.filter(|_| !output.is_last_page());
    if output.is_last_page() {
        client.mark_fetched(&task).await;
    }
    Ok(output)
}

impl Output {
    fn is_last_page(&self) -> bool {
        let paging = self.paging.as_ref();
        paging.is_none_or(|paging| paging.next_page.is_none())
    }
}

fn output(task: &TaskView, answer: Option<&Paged>, page: usize) -> Result<Output, Error> {
    let mut output = Output {
        paging: None,
        status: task.into(),
        agent_hint: task.status.is_open().then_some(
            "There is no answer yet. Call again with waitSeconds 50, or end your turn if Handoff's hook will resume you.",
        ),
        warning: task.answered_by.as_ref().and_then(AnsweredBy::warning),
        coverage: (task.coverage.as_ref().filter(|_| page == 1)).map(|it| it.report("The model")),
        answered_by: task.answered_by.clone(),
        via: task.via,
        chat_url: task.chat_url.clone(),
        changes: None,
        metadata: None,
        returned_files: None,
        findings_checked: None,
        findings: Vec::new(),
        addenda: Vec::new(),
        result: None,
    };
    let Some(answer) = answer else {
        return Ok(output);
    };
    let pages = &answer.pages;
    let text = page.checked_sub(1).and_then(|index| pages.get(index));
    let text = text.ok_or_else(|| no_such_page(page, pages.len()))?;
    let next_page = (page < pages.len()).then_some(page + 1);
    output.paging = Some(Paging {
        page,
        pages: pages.len(),
        next_page,
    });
    output.agent_hint = match (next_page, answer.addenda) {
        (None, 0) => None,
        (Some(_), 0) => Some("The answer goes on. Call again with page set to nextPage."),
        (None, _) => Some(
            "ChatGPT sent the addenda later. They may correct any result, so read them before you act.",
        ),
        (Some(_), _) => Some(
            "More follows, with addenda that may correct the result. Call again with page set to nextPage.",
        ),
    };
    output.metadata = answer.metadata.clone().filter(|_| page == 1);
    output.returned_files = answer.returned_files.clone().filter(|_| page == 1);
    output.findings_checked = answer.findings_checked.clone().filter(|_| page == 1);
    output.findings.clone_from(&text.findings);
    output.addenda.clone_from(&text.addenda);
    output.result = (task.status == Status::Completed).then(|| text.result.clone());
    Ok(output)
}
