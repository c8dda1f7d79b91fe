//! A PDF's text, page by page.

use std::panic::{AssertUnwindSafe, catch_unwind};

use handoff_protocol::limits;
use pdf_extract::{Document, PlainTextOutput, output_doc_page};

use super::{Converted, Outcome};

pub fn convert(bytes: &[u8]) -> Outcome {
    // Loading also decrypts a file whose password is empty.
    let document =
        Document::load_mem(bytes).map_err(|error| format!("that is damaged ({error})"))?;
    if document.is_encrypted() {
        return Err("that needs a password".into());
    }
    let pages = document.get_pages();
    if pages.is_empty() {
        return Err("that is damaged (it has no pages)".into());
    }
    let (mut text, mut without_text) = (String::new(), 0);
    for &number in pages.keys() {
        let page = page_text(&document, number).filter(|page| !page.is_empty());
        without_text += usize::from(page.is_none());
        let page = page.as_deref().unwrap_or("[no text could be read]");
        text += &format!("[Page {number}]\n{page}\n\n");
        if text.len() as u64 > limits::FILE_BYTES {
            return Err(format!(
                "with over {} MiB of text",
                limits::FILE_BYTES >> 20
            ));
        }
    }
    let count = pages.len();
    let note = match without_text {
        0 => None,
        _ if without_text == count => {
            text.clear();
            Some("no text could be read from it; it may be a scan".into())
        }
        _ => Some(format!(
            "no text could be read from {without_text} of its {count} pages"
        )),
    };
    Ok(Converted {
        text,
        image: None,
        note,
    })
}

/// The library panics on fonts and operators that it does not know, which must cost only that page.
fn page_text(document: &Document, number: u32) -> Option<String> {
    let mut text = String::new();
    let read = || output_doc_page(document, &mut PlainTextOutput::new(&mut text), number);
    catch_unwind(AssertUnwindSafe(read)).ok()?.ok()?;
    Some(text.replace('\0', "").trim().into())
}
