//! Which of a task's images and PDFs go with its message as files. This module does no I/O.

use handoff_protocol::{
    Attachment, MediaType, Problem, Reason, TaskId, backend::Upload, settings::Capabilities,
};

const LONGEST_STEM: usize = 40;

/// For each file, its upload if it needs one. Fails if the model would never see a file.
///
/// `whole`: the message holds the whole task. Otherwise the connector carries the images, and of a
/// PDF only the text, without its figures and scanned pages.
pub fn plan(
    id: &TaskId,
    files: &[Attachment],
    backend: Capabilities,
    whole: bool,
) -> Result<Vec<Option<Upload>>, Problem> {
    check(files, backend, whole)?;
    let upload = |(number, file): (usize, &Attachment)| {
        let media = file.media.as_ref()?;
        is_uploaded(media.media_type, backend, whole).then(|| Upload {
            name: name(id, number, file),
            media: media.clone(),
            text: file.content.clone(),
        })
    };
    Ok((1..).zip(files).map(upload).collect())
}

pub fn is_uploaded(media_type: MediaType, backend: Capabilities, whole: bool) -> bool {
    (whole || media_type == MediaType::Pdf) && backend.uploads(media_type)
}

pub fn check(files: &[Attachment], backend: Capabilities, whole: bool) -> Result<(), Problem> {
    let Some(file) = files.iter().find(|file| {
        let needs_upload = is_scan(file) || whole && file.media_type().is_image();
        needs_upload && !backend.uploads(file.media_type())
    }) else {
        return Ok(());
    };
    let what = match (is_scan(file), backend.chatgpt) {
        (true, _) => "a PDF with no text, and this backend cannot upload PDFs",
        (false, true) => "an image, which this backend can pass on only through the connector",
        (false, false) => "an image, and this backend takes none",
    };
    let note = format!("{} is {what}", file.relative_path);
    Err(Problem::with_note(Reason::AttachmentRefused, note))
}

fn is_scan(file: &Attachment) -> bool {
    file.media_type() == MediaType::Pdf && file.content.is_empty()
}

/// It begins with the task's id, by which the browser backend knows a leftover upload as ours.
fn name(id: &TaskId, number: usize, file: &Attachment) -> String {
    let name = file.relative_path.rsplit('/').next().unwrap_or_default();
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let plain = |letter: char| {
        if letter.is_ascii_alphanumeric() {
            letter
        } else {
            '-'
        }
    };
    let stem: String = stem.chars().take(LONGEST_STEM).map(plain).collect();
    format!("{id}-{number}-{stem}.{}", file.media_type().extension())
}

#[cfg(test)]
mod tests {
    use handoff_protocol::{Media, settings::BackendKind};

    use super::*;

    fn file(path: &str, media_type: MediaType, text: &str) -> Attachment {
        Attachment {
            relative_path: path.into(),
            content: text.into(),
            media: Some(Media {
                media_type,
                data: [1].into(),
            }),
            ..Attachment::default()
        }
    }

    #[test]
    fn a_file_is_uploaded_goes_another_way_or_is_refused() {
        let id = TaskId::generate();
        let image = file("../a b.webp", MediaType::Png, "");
        let pdf = file("spec.pdf", MediaType::Pdf, "Text");
        let scan = file("scan", MediaType::Pdf, "");
        for (file, kind, whole, expected) in [
            (&image, BackendKind::Browser, true, Ok(Some("a-b.png"))),
            (&image, BackendKind::Browser, false, Ok(None)),
            (&image, BackendKind::Macos, false, Ok(None)),
            (&image, BackendKind::Macos, true, Err(())),
            (&pdf, BackendKind::Browser, true, Ok(Some("spec.pdf"))),
            (&pdf, BackendKind::Browser, false, Ok(Some("spec.pdf"))),
            (&pdf, BackendKind::Macos, true, Ok(None)),
            (&scan, BackendKind::Browser, false, Ok(Some("scan.pdf"))),
            (&scan, BackendKind::Macos, false, Err(())),
        ] {
            let planned = plan(&id, std::slice::from_ref(file), kind.capabilities(), whole);
            let name = planned.map(|mut all| all.remove(0).map(|upload| upload.name));
            let expected = expected.map(|name| name.map(|name| format!("{id}-1-{name}")));
            assert_eq!(name.map_err(drop), expected, "{file:?} {kind} {whole}");
        }
    }
}
