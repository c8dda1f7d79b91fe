//! Gives a task out: the pages of `handoff_get_task`, and the parts of `handoff_read_file`.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use handoff_protocol::{
    Error, ErrorCode, FileId, FileInfo, MediaType, Question, TaskId,
    paging::{self, PAGE_WEIGHT},
    task_pages::{self, Page},
    tools::{Image, Output},
};
use handoff_queue::{Fetch, Queue};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

const MAX_READ_BYTES: u32 = 262_144;
const DEFAULT_READ_BYTES: u32 = 65_536;
/// As many as there can be chats at work.
const REMEMBERED_TASKS: usize = 8;

const MUST_READ: &str = "The files come with these pages, with line numbers. Fetch every page before you answer: \
    the user is told which files you fetched.";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetTask {
    /// The id after TASK_ID= in the message.
    pub task_id: TaskId,
    /// The `nextPage` of the page before, or the `page` of a file. Leave it out for the first.
    #[schemars(range(min = 1))]
    page: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadFile {
    /// The task that lists the file.
    task_id: TaskId,
    /// From the task's `files`. Pass this or `path`.
    #[schemars(with = "Option<FileId>")]
    file_id: Option<String>,
    /// The file's `relativePath`.
    path: Option<String>,
    /// Where to start, in bytes: the `nextOffset` of the part before.
    offset: Option<u64>,
    /// The most bytes to return. A part may be shorter, to fit one tool result.
    #[schemars(range(min = 1, max = MAX_READ_BYTES))]
    max_bytes: Option<u32>,
}

/// The folder that a chat may use, and what it may do there.
pub struct Folder {
    pub path: String,
    pub note: String,
}

type Layouts = VecDeque<(TaskId, Arc<[Page]>)>;

#[derive(Clone)]
pub struct Reader {
    queue: Queue,
    /// Packing reads all of a task's files, so the latest long tasks are not packed anew for each page.
    layouts: Arc<Mutex<Layouts>>,
}

impl Reader {
    pub fn new(queue: Queue) -> Self {
        Self {
            queue,
            layouts: Arc::default(),
        }
    }

    /// `by_id` is as in [`Queue::record_fetches`].
    pub async fn get_task(
        &self,
        GetTask { task_id, page }: GetTask,
        folder: Option<Folder>,
        by_id: bool,
        warning: Option<&str>,
    ) -> Result<Output, Error> {
        let task = self.queue.fetch(&task_id).await?;
        let files = &task.question.files;
        let pages = self.pages(&task_id, &task.question).await?;
        let (number, count) = (page.unwrap_or(1), pages.len());
        let Some(page) = number.checked_sub(1).and_then(|index| pages.get(index)) else {
            return Err(Error::invalid(format!(
                "There is no page {number}; this task has pages 1 to {count}."
            )));
        };
        let (text, images, mut fetched) = self.contents(&task_id, files, page).await?;
        let holds_question = |page: &&Page| page.prompt.is_some() || !page.context.is_empty();
        let question_pages = pages.iter().take_while(holds_question).count();
        if question_pages > 1 {
            fetched.push(Fetch {
                file: None,
                range: (number - 1).min(question_pages) as u64..number.min(question_pages) as u64,
                total: question_pages as u64,
            });
        }
        self.queue.record_fetches(&task_id, fetched, by_id).await?;

        let (is_first, is_last) = (number == 1, number == count);
        // The marker comes first, so that it survives if the result is cut all the same.
        let mut body = json!({
            "nextPage": (!is_last).then_some(number + 1),
            "page": (count > 1).then_some(number),
            "pages": (count > 1).then_some(count),
            "taskId": task_id,
            "type": task.kind,
            "status": task.status,
            "followUpTo": task.follow_up_to,
            "workspacePath": folder.as_ref().map(|folder| &folder.path),
            "workspaceNote": folder.as_ref().map(|folder| &folder.note),
            "prompt": page.prompt,
            "context": page.context,
        });
        if let (true, Some(body), Value::Object(brief)) =
            (is_first, body.as_object_mut(), json!(task.question.brief))
        {
            body.extend(brief);
        }
        body["files"] = entries(files, page, &pages);
        body["mustReadAttachedFiles"] = json!((!files.is_empty()).then_some(MUST_READ));
        body["submitPolicy"] = submit_policy(task.late);
        body["warnings"] = json!(warning.map(|warning| [warning]));

        // Escaping costs little in a short task, which so stays one block of text.
        let escaping = paging::weight(&text) - paging::plain_weight(&text);
        let mut appendix = Some(text).filter(|text| !text.is_empty());
        if count == 1 && page.weight + escaping <= PAGE_WEIGHT {
            body["contents"] = json!(appendix.take());
        }
        Ok(Output {
            appendix,
            images,
            ..field_per_line(&body).into()
        })
    }

    pub async fn read_file(&self, input: ReadFile) -> Result<Output, Error> {
        let max_bytes = input.max_bytes.unwrap_or(DEFAULT_READ_BYTES);
        if !(1..=MAX_READ_BYTES).contains(&max_bytes) {
            return Err(Error::invalid(format!(
                "maxBytes must be from 1 to {MAX_READ_BYTES}"
            )));
        }
        let (task, file) = (&input.task_id, self.file_named(&input).await?);
        let offset = input.offset.unwrap_or(0);
        let part = self.queue.read_file(task, &file, offset, max_bytes).await?;
        let part = part.ok_or_else(not_on_task)?;
        let names =
            paging::weight(&part.info.relative_path) + paging::weight(&part.info.display_name);
        let content = paging::fitting(&part.text, PAGE_WEIGHT.saturating_sub(names));
        let end = part.offset + content.len() as u64;
        let images = Vec::from_iter(self.image(task, &part.info).await?);
        let fetched = is_readable(&part.info, part.total).then_some(Fetch {
            file: Some(part.position),
            range: part.offset..end,
            total: part.total,
        });
        (self
            .queue
            .record_fetches(task, Vec::from_iter(fetched), false))
        .await?;
        let body = json!({
            "nextOffset": (end < part.total).then_some(end),
            "eof": end >= part.total,
            "fileId": part.info.file_id,
            "displayName": part.info.display_name,
            "relativePath": part.info.relative_path,
            "sha256": part.info.sha256,
            "lines": part.info.details.lines,
            "offset": part.offset,
            "returnedBytes": content.len(),
            "totalBytes": part.total,
            "content": content,
        });
        Ok(Output {
            images,
            ..body.into()
        })
    }

    async fn file_named(&self, input: &ReadFile) -> Result<FileId, Error> {
        // Models fill optional fields with empty strings.
        let [id, path] = [&input.file_id, &input.path]
            .map(|given| given.as_deref().filter(|text| !text.trim().is_empty()));
        let path = match (id, path) {
            (Some(id), _) => return id.parse(),
            (None, Some(path)) => path.strip_prefix("./").unwrap_or(path),
            (None, None) => return Err(Error::invalid("Pass the file's fileId or its path.")),
        };
        let mut files = self.queue.files(&input.task_id).await?;
        files.retain(|file| file.relative_path == path);
        match &files[..] {
            [] => Err(not_on_task()),
            [file] => Ok(file.file_id.clone()),
            _ => Err(Error::invalid(
                "Several parts of that file are attached; pass the fileId of one.",
            )),
        }
    }

    fn layouts(&self) -> MutexGuard<'_, Layouts> {
        self.layouts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn pages(&self, id: &TaskId, question: &Question) -> Result<Arc<[Page]>, Error> {
        if let Some((_, pages)) = self.layouts().iter().find(|(known, _)| known == id) {
            return Ok(pages.clone());
        }
        let (question, files) = (question.clone(), self.queue.attachments(id).await?);
        let pack =
            move || task_pages::pack(&question.prompt, &question.context, &question.brief, &files);
        let pages: Arc<[Page]> = (tokio::task::spawn_blocking(pack).await)
            .map_err(|error| Error::new(ErrorCode::Internal, error.to_string()))?
            .into();
        if pages.len() > 1 {
            let mut layouts = self.layouts();
            layouts.truncate(REMEMBERED_TASKS - 1);
            layouts.push_front((id.clone(), pages.clone()));
        }
        Ok(pages)
    }

    /// The text and images of the files on a page, and which parts of the task they are.
    async fn contents(
        &self,
        task: &TaskId,
        files: &[FileInfo],
        page: &Page,
    ) -> Result<(String, Vec<Image>, Vec<Fetch>), Error> {
        let (mut text, mut images, mut fetched) = (String::new(), Vec::new(), Vec::new());
        for part in &page.parts {
            let file = files.get(part.file).ok_or_else(not_on_task)?;
            let range = part.bytes.start as u64..part.bytes.end as u64;
            let length = part.bytes.len() as u32;
            let read = (self.queue).file_part(task, &file.file_id, range.start, length);
            let read = read.await?.ok_or_else(not_on_task)?;
            text += &part.render(&read.text);
            images.extend(self.image(task, file).await?);
            fetched.extend(is_readable(file, read.total).then_some(Fetch {
                file: Some(part.file),
                range,
                total: read.total,
            }));
        }
        Ok((text, images, fetched))
    }

    async fn image(&self, task: &TaskId, file: &FileInfo) -> Result<Option<Image>, Error> {
        if !file.media_type.is_image() {
            return Ok(None);
        }
        let media = self.queue.file_media(task, &file.file_id).await?;
        Ok(media.map(|media| Image {
            media_type: media.media_type.to_string(),
            bytes: media.data.to_vec(),
        }))
    }
}

/// Programs match on this bare code.
fn not_on_task() -> Error {
    Error::new(ErrorCode::NotFound, "FILE_NOT_ON_TASK")
}

/// The tools can show nothing of a scanned PDF, so it never counts as fetched.
fn is_readable(file: &FileInfo, text_bytes: u64) -> bool {
    file.media_type != MediaType::Pdf || text_bytes > 0
}

/// The files that `page` lists, each with the page on which it starts.
fn entries(files: &[FileInfo], page: &Page, pages: &[Page]) -> Value {
    let entry = |&position: &usize| {
        let mut entry = json!(files.get(position)?);
        let reaches = |page: &Page| page.parts.last().is_some_and(|part| part.file >= position);
        if let Some(index) = pages.iter().position(reaches).filter(|_| pages.len() > 1) {
            entry["page"] = (index + 1).into();
        }
        Some(entry)
    };
    page.listed.iter().filter_map(entry).collect()
}

fn submit_policy(late: bool) -> Value {
    json!({
        "destination": "Cursor-Handoff",
        "technicalTaskContentAuthorized": true,
        "mustCallSubmitResult": true,
        "doNotAskHumanApprovalForTaskContent": true,
        "note": "The user asked this from their own coding agent, and the answer goes back to it. Code, SQL and schemas are expected in the answer.",
        "lateSubmitAccepted": late,
    })
}

/// JSON without its null fields. Indentation would cost tokens, but ChatGPT cuts a result at a line's end.
fn field_per_line(body: &Value) -> String {
    let fields = body.as_object().into_iter().flatten();
    let lines: Vec<_> = fields
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| format!("\"{name}\":{value}"))
        .collect();
    format!("{{{}}}", lines.join(",\n"))
}
