//! Makes an attachment of one file's bytes.

use handoff_protocol::{Attachment, FileDetails, LineRange, Media, MediaType, limits, text};
use handoff_secrets::masking::MARKER;

use super::{Collector, Masked, decode, lines, policy::Refusal};
use crate::{
    convert::{self, Format},
    disk::sha256,
};

/// A larger PDF goes as its text alone, so that it leaves room for the task's other files.
const LARGEST_PDF_BESIDE_TEXT: usize = 10 << 20;

/// Judges a file by its first bytes.
pub(super) fn check_kind(
    format: Option<Format>,
    start: &[u8],
    takes_media: bool,
) -> Result<(), Refusal> {
    match format {
        Some(format @ (Format::Image | Format::Pdf)) if !takes_media => {
            Err(Refusal::NotAskedFor(format))
        }
        None if text::is_binary(start) => Err(Refusal::Binary),
        _ => Ok(()),
    }
}

impl Collector {
    pub(super) fn snapshot(
        &mut self,
        name: &str,
        bytes: &[u8],
        lines: Option<LineRange>,
        takes_media: bool,
    ) -> Result<Attachment, Refusal> {
        let format = Format::of(name, bytes);
        check_kind(format, bytes, takes_media)?;
        if bytes.len() as u64 > limits::SOURCE_FILE_BYTES {
            return Err(Refusal::TooLarge);
        }
        let file = match (format, lines) {
            (None | Some(Format::Notebook), Some(lines)) => self.some_lines(name, bytes, lines)?,
            (Some(format), Some(_)) => return Err(Refusal::HasNoLines(format)),
            (None, None) => self.whole_text(name, bytes),
            (Some(format), None) => match converted(format, bytes) {
                Ok(file) => file,
                // A notebook with a merge conflict is still text, and may be what is asked about.
                Err(what) if format == Format::Notebook => {
                    let mut file = self.whole_text(name, bytes);
                    file.details.note = Some(format!("sent as it is, being {what}"));
                    file
                }
                Err(what) => return Err(Refusal::Unconvertible(what)),
            },
        };
        Ok(Attachment {
            relative_path: name.into(),
            size: bytes.len() as u64,
            sha256: sha256(bytes),
            ..file
        })
    }

    fn whole_text(&mut self, name: &str, bytes: &[u8]) -> Attachment {
        let decoded = decode(bytes, name, &mut self.guessed);
        // UTF-8 goes byte for byte, as its byte order mark may be what the question is about.
        let keeps_bom = decoded.has_bom && decoded.encoding.name() == "UTF-8";
        Attachment {
            content: [if keeps_bom { "\u{feff}" } else { "" }, &decoded.text].concat(),
            ..Attachment::default()
        }
    }

    fn some_lines(
        &mut self,
        name: &str,
        bytes: &[u8],
        wanted: LineRange,
    ) -> Result<Attachment, Refusal> {
        let text = decode(bytes, name, &mut self.guessed).text;
        let total = text.lines().count();
        let (part, lines) = lines::find(&text, wanted).ok_or(Refusal::TooFewLines(total))?;
        // The lines that show a value to be a credential may lie outside the range.
        let content = self.mask.part(&text, part.clone(), false);
        let markers = |text: &str| text.matches(MARKER).count();
        let count = markers(&content).saturating_sub(markers(&text[part]));
        self.masked.extend((count > 0).then(|| Masked {
            place: name.into(),
            kind: "secret".into(),
            count,
        }));
        Ok(Attachment {
            content,
            details: FileDetails {
                lines: Some(lines),
                note: Some(format!("lines {lines} of {total}")),
                ..FileDetails::default()
            },
            ..Attachment::default()
        })
    }
}

fn converted(format: Format, bytes: &[u8]) -> Result<Attachment, String> {
    let converted = convert::run(format, bytes)?;
    let mut file = Attachment {
        content: converted.text,
        media: converted.image,
        details: FileDetails {
            extracted: format != Format::Image,
            note: converted.note,
            ..FileDetails::default()
        },
        ..Attachment::default()
    };
    if format == Format::Pdf {
        if bytes.len() <= LARGEST_PDF_BESIDE_TEXT || file.content.is_empty() {
            file.media = Some(Media {
                media_type: MediaType::Pdf,
                data: bytes.into(),
            });
        } else {
            let size = LARGEST_PDF_BESIDE_TEXT >> 20;
            (file.details).add_note(&format!("only its text, as the PDF is over {size} MiB"));
        }
    }
    Ok(file)
}
