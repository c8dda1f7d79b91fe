//! Packs a task into as few pages of `handoff_get_task` as ChatGPT will take uncut.
//!
//! The question comes first, then the list of files, then the files themselves. Those are plain
//! text beside the JSON, as escaping them would cost a quarter more tokens.

use std::ops::Range;

use serde_json::{Map, Value};

use crate::{Attachment, MediaType, TaskContext, brief::Brief, paging, paging::PAGE_WEIGHT};

/// As much as fits in 28 KB beside the fixed fields. The first page has [`PAGE_WEIGHT`].
const LATER_PAGE_WEIGHT: usize = 25_800;
/// A field's name and quotes.
const FIELD_WEIGHT: usize = 40;
/// A file's entry in the list, without its names, hash and details.
const ENTRY_WEIGHT: usize = 190;
/// A line that weighs more may be cut to fill a page.
const LONG_LINE_WEIGHT: usize = 2_000;
const IMAGES_ON_A_PAGE: usize = 5;
const IMAGE_BYTES_ON_A_PAGE: usize = 4 << 20;

const FILE_CONTINUES: &str = "\\ Continued on the next page\n";
const LINE_CONTINUES: &str = "\n\\ This line is continued on the next page\n";
const NO_LINE_END: &str = "\n\\ No newline at end of file\n";

/// Text fields continue from page to page, and lists are appended to.
#[derive(Debug, Default)]
pub struct Page {
    pub prompt: Option<String>,
    pub context: Map<String, Value>,
    /// The positions of the files that this page lists.
    pub listed: Vec<usize>,
    pub parts: Vec<Part>,
    /// What the fields above weigh, out of the page's limit.
    pub weight: usize,
}

/// A file, or as much of it as fits on one page.
#[derive(Debug)]
pub struct Part {
    /// The file's position in the task.
    pub file: usize,
    /// Of the file's text.
    pub bytes: Range<usize>,
    heading: String,
    first_line: Option<u64>,
    ending: &'static str,
}

impl Part {
    /// `text` is the file's text within `bytes`. No line of it can pass for a heading, as each is indented.
    pub fn render(&self, text: &str) -> String {
        let lines = numbered(text, self.first_line);
        format!("{}{lines}{}", self.heading, self.ending)
    }
}

/// The number of the text's first line, unless its lines are not those of a file on disk.
pub fn first_line(file: &Attachment) -> Option<u64> {
    let details = &file.details;
    (!details.extracted && !details.generated).then(|| details.first_line().into())
}

/// Puts a line's number and a tab before it. Empty lines are counted but left bare, which saves tokens.
pub fn numbered(text: &str, first_line: Option<u64>) -> String {
    let mut numbered = String::with_capacity(text.len() + text.len() / 6);
    for (index, line) in (0..).zip(text.split_inclusive('\n')) {
        numbered += &prefix(line, first_line.map(|first| first + index));
        numbered += line;
    }
    numbered
}

fn prefix(line: &str, number: Option<u64>) -> String {
    match (line, number) {
        ("\n" | "\r\n", _) => String::new(),
        (_, Some(number)) => format!("{number}\t"),
        (_, None) => "\t".into(),
    }
}

fn heading(file: &Attachment, remark: Option<&str>) -> String {
    let path = file.relative_path.replace(char::is_control, "?");
    match remark {
        Some(remark) => format!("==> {path} ({remark}) <==\n"),
        None => format!("==> {path} <==\n"),
    }
}

#[derive(Default)]
struct Packer {
    full: Vec<Page>,
    current: Page,
    /// The size of each image on the current page.
    images: Vec<usize>,
}

impl Packer {
    fn room(&self) -> usize {
        let limit = match self.full.is_empty() {
            true => PAGE_WEIGHT,
            false => LATER_PAGE_WEIGHT,
        };
        limit.saturating_sub(self.current.weight)
    }

    fn turn_page(&mut self) {
        self.full.push(std::mem::take(&mut self.current));
        self.images.clear();
    }

    fn make_room(&mut self, weight: usize) {
        if self.current.weight > 0 && weight > self.room() {
            self.turn_page();
        }
    }

    /// Returns the page that has room for `weight` more.
    fn take(&mut self, weight: usize) -> &mut Page {
        self.make_room(weight);
        self.current.weight += weight;
        &mut self.current
    }

    fn add_text(&mut self, mut text: &str, put: impl Fn(&mut Page, &str)) {
        loop {
            self.make_room(2 * FIELD_WEIGHT);
            let part = paging::fitting(text, self.room() - FIELD_WEIGHT);
            put(self.take(FIELD_WEIGHT + paging::weight(part)), part);
            text = &text[part.len()..];
            if text.is_empty() {
                return;
            }
        }
    }

    fn add_context(&mut self, name: &str, value: Value) {
        match value {
            Value::String(text) => self.add_text(&text, |page, part| {
                page.context.insert(name.into(), part.into());
            }),
            Value::Array(items) if !items.is_empty() => {
                for item in items {
                    let context = &mut self.take(FIELD_WEIGHT + weight_of(&item)).context;
                    let list = context.entry(name).or_insert(Value::Array(Vec::new()));
                    if let Some(list) = list.as_array_mut() {
                        list.push(item);
                    }
                }
            }
            other => {
                let page = self.take(FIELD_WEIGHT + weight_of(&other));
                page.context.insert(name.into(), other);
            }
        }
    }

    fn add_entry(&mut self, position: usize, file: &Attachment) {
        let name = file.relative_path.rsplit('/').next().unwrap_or_default();
        let texts = [file.relative_path.as_str(), name, file.sha256.as_str()];
        let weight = texts.map(paging::weight).iter().sum::<usize>()
            + weight_of(&serde_json::json!(file.details));
        self.take(ENTRY_WEIGHT + weight).listed.push(position);
    }

    /// For a file that has no text.
    fn add_heading(&mut self, position: usize, heading: String) {
        self.take(paging::plain_weight(&heading)).parts.push(Part {
            file: position,
            bytes: 0..0,
            heading,
            first_line: None,
            ending: "",
        });
    }

    fn add_image(&mut self, position: usize, file: &Attachment, bytes: usize) {
        let label = |number: usize| heading(file, Some(&format!("image {number} of this result")));
        let is_full = self.images.len() == IMAGES_ON_A_PAGE
            || self.images.iter().sum::<usize>() + bytes > IMAGE_BYTES_ON_A_PAGE;
        if is_full && !self.images.is_empty() {
            self.turn_page();
        }
        self.make_room(paging::plain_weight(&label(IMAGES_ON_A_PAGE)));
        self.images.push(bytes);
        self.add_heading(position, label(self.images.len()));
    }

    fn add_lines(&mut self, position: usize, file: &Attachment) {
        let (text, mut start, mut line) = (file.content.as_str(), 0, first_line(file));
        while start < text.len() {
            let heading = heading(file, (start > 0).then_some("continued"));
            let frame = paging::plain_weight(&heading) + paging::plain_weight(LINE_CONTINUES);
            let room = self.room().saturating_sub(frame);
            let (length, weight) = fitting_lines(&text[start..], line, room);
            let end = start + length;
            if length > 0 {
                let ending = match (end == text.len(), text[..end].ends_with('\n')) {
                    (true, true) => "",
                    (true, false) => NO_LINE_END,
                    (false, true) => FILE_CONTINUES,
                    (false, false) => LINE_CONTINUES,
                };
                self.current.weight +=
                    paging::plain_weight(&heading) + weight + paging::plain_weight(ending);
                self.current.parts.push(Part {
                    file: position,
                    bytes: start..end,
                    heading,
                    first_line: line,
                    ending,
                });
                line = line.map(|line| line + text[start..end].matches('\n').count() as u64);
                start = end;
            }
            if start < text.len() {
                self.turn_page();
            }
        }
    }
}

fn weight_of(value: &Value) -> usize {
    match value {
        Value::String(text) => paging::weight(text),
        other => paging::weight(&other.to_string()),
    }
}

/// The length of the longest start of `text` that fits in `room` once numbered, and its weight.
fn fitting_lines(text: &str, first_line: Option<u64>, room: usize) -> (usize, usize) {
    // A character weighs at least its bytes, so a huge line need not be searched for its end.
    let text = &text[..text.ceil_char_boundary(room + LONG_LINE_WEIGHT + 1)];
    let (mut length, mut used) = (0, 0);
    for (index, line) in (0..).zip(text.split_inclusive('\n')) {
        let prefix = paging::plain_weight(&prefix(line, first_line.map(|first| first + index)));
        let weight = paging::plain_weight(line);
        if used + prefix + weight <= room {
            (length, used) = (length + line.len(), used + prefix + weight);
            continue;
        }
        let left = room.saturating_sub(used + prefix);
        if weight > LONG_LINE_WEIGHT && left > FIELD_WEIGHT {
            let start = paging::plain_fitting(line, left);
            return (
                length + start.len(),
                used + prefix + paging::plain_weight(start),
            );
        }
        break;
    }
    (length, used)
}

/// The brief is on the first page. The task must be within its [limits](crate::limits).
pub fn pack(prompt: &str, context: &TaskContext, brief: &Brief, files: &[Attachment]) -> Vec<Page> {
    let mut packer = Packer::default();
    packer.take(brief.weight());
    packer.add_text(prompt, |page, part| page.prompt = Some(part.into()));
    if let Value::Object(fields) = serde_json::json!(context) {
        (fields.into_iter())
            .filter(|(name, _)| name != "diffSource")
            .for_each(|(name, value)| packer.add_context(&name, value));
    }
    for (position, file) in files.iter().enumerate() {
        packer.add_entry(position, file);
    }
    for (position, file) in files.iter().enumerate() {
        match (&file.media, file.media_type()) {
            (Some(media), kind) if kind.is_image() => {
                packer.add_image(position, file, media.data.len());
            }
            _ if !file.content.is_empty() => packer.add_lines(position, file),
            (_, MediaType::Pdf) => {
                packer.add_heading(position, heading(file, Some("a PDF with no text")));
            }
            _ => packer.add_heading(position, heading(file, Some("empty"))),
        }
    }
    packer.turn_page();
    packer.full
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::{LineRange, Media};

    fn file(content: &str) -> Attachment {
        Attachment {
            relative_path: "a".into(),
            content: content.into(),
            ..Attachment::default()
        }
    }

    fn packed(files: &[Attachment]) -> Vec<Page> {
        pack("Why?", &TaskContext::default(), &Brief::default(), files)
    }

    fn shown(page: &Page, files: &[Attachment]) -> String {
        let render = |part: &Part| part.render(&files[part.file].content[part.bytes.clone()]);
        page.parts.iter().map(render).collect()
    }

    #[test]
    fn lines_have_the_numbers_of_the_file_on_disk_or_none() {
        let mut files = ["a\r\n\r\n==> b <==", "x\n\ny\n", "+added\n", ""].map(file);
        files[1].details.lines = Some(LineRange {
            first: 99,
            last: 101,
        });
        files[2].details.generated = true;
        assert_eq!(
            shown(&packed(&files)[0], &files),
            "==> a <==\n1\ta\r\n\r\n3\t==> b <==\n\\ No newline at end of file\n\
             ==> a <==\n99\tx\n\n101\ty\n==> a <==\n\t+added\n==> a (empty) <==\n"
        );
    }

    #[test]
    fn a_page_holds_a_few_images_of_bounded_size() {
        let image = |bytes| Attachment {
            media: Some(Media {
                media_type: MediaType::Png,
                data: vec![0; bytes].into(),
            }),
            ..file("")
        };
        let files = [5 << 20, 1, 1, 1, 1, 1, 1, 4 << 20].map(image);
        let pages = packed(&files);
        let counts: Vec<_> = pages.iter().map(|page| page.parts.len()).collect();
        assert_eq!(counts, [1, 5, 1, 1]);
        assert_eq!(
            shown(&pages[2], &files),
            "==> a (image 1 of this result) <==\n"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn parts_join_exactly_and_fill_their_pages(texts in prop::collection::vec(("[a\"\\\\\n\r\t\0é🙂]{0,9}", 0..6_000usize), 0..5)) {
            let files: Vec<_> = texts.iter().map(|(text, times)| file(&text.repeat(*times))).collect();
            let pages = packed(&files);
            let mut joined = vec![String::new(); files.len()];
            for (number, page) in (1..).zip(&pages) {
                prop_assert!(Value::from(shown(page, &files)).to_string().len() <= page.weight + 2);
                prop_assert!(page.weight <= LATER_PAGE_WEIGHT);
                prop_assert!(number == pages.len() || page.weight > PAGE_WEIGHT - LONG_LINE_WEIGHT - 200);
                for part in &page.parts {
                    let before = &mut joined[part.file];
                    let line = before.matches('\n').count() as u64 + 1;
                    prop_assert!(part.bytes.is_empty() || part.first_line == Some(line));
                    *before += &files[part.file].content[part.bytes.clone()];
                }
            }
            prop_assert!(joined.iter().eq(files.iter().map(|file| &file.content)));
        }
    }
}
