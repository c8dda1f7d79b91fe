//! Cuts a question into pages that ChatGPT will not truncate.

use handoff_protocol::{FileInfo, Question, TaskContext, paging, paging::PAGE_WEIGHT};

/// A field's name, quotes and indentation.
const FIELD_WEIGHT: usize = 40;
/// A file's entry without its two names.
const FILE_WEIGHT: usize = 330;

/// Text fields continue from page to page, and lists are appended to.
#[derive(Debug, Default)]
pub struct Page {
    pub prompt: Option<String>,
    pub context: TaskContext,
    pub files: Vec<FileInfo>,
}

#[derive(Default)]
struct Pages {
    full: Vec<Page>,
    current: Page,
    used: usize,
}

impl Pages {
    /// The page with room for `weight` more.
    fn with_room(&mut self, weight: usize) -> &mut Page {
        if self.used > 0 && self.used + weight > PAGE_WEIGHT {
            self.full.push(std::mem::take(&mut self.current));
            self.used = 0;
        }
        self.used += weight;
        &mut self.current
    }

    fn add_text(&mut self, text: Option<&str>, field: fn(&mut Page) -> &mut Option<String>) {
        let Some(mut rest) = text else { return };
        loop {
            self.with_room(2 * FIELD_WEIGHT);
            let part = paging::fitting(rest, PAGE_WEIGHT.saturating_sub(self.used));
            self.used += paging::weight(part);
            field(&mut self.current)
                .get_or_insert_default()
                .push_str(part);
            rest = &rest[part.len()..];
            if rest.is_empty() {
                return;
            }
        }
    }

    fn add_list(
        &mut self,
        list: Option<Vec<String>>,
        field: fn(&mut Page) -> &mut Option<Vec<String>>,
    ) {
        let Some(list) = list else { return };
        field(self.with_room(FIELD_WEIGHT)).get_or_insert_default();
        for item in list {
            field(self.with_room(FIELD_WEIGHT + paging::weight(&item)))
                .get_or_insert_default()
                .push(item);
        }
    }
}

pub fn paginate(
    Question {
        prompt,
        context,
        files,
    }: Question,
) -> Vec<Page> {
    let mut pages = Pages::default();
    pages.add_text(Some(&prompt), |page| &mut page.prompt);
    pages.add_text(context.objective.as_deref(), |page| {
        &mut page.context.objective
    });
    pages.add_text(context.current_approach.as_deref(), |page| {
        &mut page.context.current_approach
    });
    pages.add_list(context.constraints, |page| &mut page.context.constraints);
    pages.add_list(context.relevant_files, |page| {
        &mut page.context.relevant_files
    });
    pages.add_list(context.guessed_encodings, |page| {
        &mut page.context.guessed_encodings
    });
    pages.add_text(context.git_diff.as_deref(), |page| {
        &mut page.context.git_diff
    });
    for file in files {
        pages
            .with_room(
                FILE_WEIGHT
                    + paging::weight(&file.relative_path)
                    + paging::weight(&file.display_name),
            )
            .files
            .push(file);
    }
    pages.full.push(pages.current);
    pages.full
}
