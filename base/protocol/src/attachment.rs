//! What a task carries besides its words: files, parts of files, images, PDFs and piped input.

use std::{fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use strum::{Display, EnumString};

use crate::FileId;

/// The name of a diff that is too long for the context. No real attachment is under `.git`.
pub const DIFF_PATH: &str = ".git/changes.diff";

/// A file as it was when the task was created.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    /// With `/` between folders. It is absolute for a file outside the workspace.
    pub relative_path: String,
    /// Size and hash are of the whole file on disk, before decoding and masking.
    pub size: u64,
    pub sha256: String,
    /// Masked text. A PDF has its extracted text here; an image and a scan have none.
    pub content: String,
    /// The image or the PDF itself, which cannot be masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media: Option<Media>,
    #[serde(flatten)]
    pub details: FileDetails,
}

impl Attachment {
    pub fn media_type(&self) -> MediaType {
        self.media
            .as_ref()
            .map_or(MediaType::Text, |media| media.media_type)
    }
}

/// How an attachment differs from a whole text file on disk.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FileDetails {
    /// Set when the text is only these lines of the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<LineRange>,
    /// The text was extracted from a PDF or a notebook, so its lines are not the file's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub extracted: bool,
    /// No file on disk has this path: it is piped input or a diff.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub generated: bool,
    /// It was read from a commit, and the file on disk was different or absent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub from_commit: bool,
    /// What the model and the user should know, such as `scaled from 4000×3000 to 2048×1536`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl FileDetails {
    /// Whether a later difference from the file on disk means that the file has changed.
    pub fn is_from_disk(&self) -> bool {
        !self.generated && !self.from_commit
    }

    pub fn add_note(&mut self, more: &str) {
        self.note = Some(match self.note.take() {
            Some(note) => format!("{note}; {more}"),
            None => more.into(),
        });
    }

    /// The number that the text's first line has in the file.
    pub fn first_line(&self) -> u32 {
        self.lines.map_or(1, |lines| lines.first)
    }
}

/// Counted from 1, with both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LineRange {
    pub first: u32,
    pub last: u32,
}

impl fmt::Display for LineRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.first, self.last)
    }
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString,
)]
pub enum MediaType {
    #[default]
    #[serde(rename = "text/plain")]
    #[strum(serialize = "text/plain")]
    Text,
    #[serde(rename = "image/png")]
    #[strum(serialize = "image/png")]
    Png,
    #[serde(rename = "image/jpeg")]
    #[strum(serialize = "image/jpeg")]
    Jpeg,
    #[serde(rename = "application/pdf")]
    #[strum(serialize = "application/pdf")]
    Pdf,
}

impl MediaType {
    pub fn is_image(self) -> bool {
        matches!(self, Self::Png | Self::Jpeg)
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Text => "txt",
            Self::Png => "png",
            Self::Jpeg => "jpg",
            Self::Pdf => "pdf",
        }
    }
}

/// Binary content. JSON has its bytes in base64.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Media {
    pub media_type: MediaType,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub data: Arc<[u8]>,
}

impl Media {
    pub fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.data)
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64())
    }
}

impl fmt::Debug for Media {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{} bytes of {}",
            self.data.len(),
            self.media_type
        )
    }
}

pub(crate) fn to_base64<S: Serializer>(data: &Arc<[u8]>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(data))
}

pub(crate) fn from_base64<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Arc<[u8]>, D::Error> {
    let data = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
    data.map(Into::into).map_err(D::Error::custom)
}

/// An attachment without its content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileInfo {
    pub file_id: FileId,
    pub display_name: String,
    pub relative_path: String,
    pub size: u64,
    pub sha256: String,
    pub media_type: MediaType,
    #[serde(flatten)]
    pub details: FileDetails,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_text_file_has_only_its_four_fields_and_an_image_is_base64() {
        let text = json!({ "relativePath": "a", "size": 1, "sha256": "h", "content": "x" });
        let mut image = text.clone();
        image["media"] = json!({ "mediaType": "image/png", "data": "AP8=" });
        image["note"] = "scaled".into();
        for wire in [&text, &image] {
            let file: Attachment = serde_json::from_value(wire.clone()).unwrap();
            assert_eq!(&serde_json::to_value(file).unwrap(), wire);
        }
        let file: Attachment = serde_json::from_value(image).unwrap();
        assert_eq!(*file.media.unwrap().data, [0, 255]);
    }
}
