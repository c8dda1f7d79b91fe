//! Reads one file's content, and replaces it atomically.

use std::{
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use cap_std::fs::OpenOptions;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::files::{self, Place};

pub const MAX_BYTES: usize = 64 * 1024 * 1024;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    File {
        #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
        bytes: Vec<u8>,
        /// The permissions, or `None` for the defaults of a new file.
        mode: Option<u32>,
    },
    Link(PathBuf),
}

fn to_base64<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD
        .decode(String::deserialize(deserializer)?)
        .map_err(serde::de::Error::custom)
}

impl Content {
    pub fn at(place: &Place) -> io::Result<Option<Self>> {
        let found = place
            .open_parent()
            .and_then(|folder| Ok((folder.symlink_metadata(place.name())?, folder)));
        match found {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
            Ok((found, folder)) if found.is_symlink() => {
                Ok(Some(Self::Link(folder.read_link_contents(place.name())?)))
            }
            Ok(_) => {
                let (file, mut bytes) = (place.open_file()?, Vec::new());
                #[cfg(unix)]
                let mode = Some(std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o7777);
                #[cfg(not(unix))]
                let mode = None;
                file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
                Ok(Some(Self::File { bytes, mode }))
            }
        }
    }
}

pub fn digest(content: Option<&Content>) -> Option<String> {
    Some(match content? {
        Content::File { bytes, .. } => hex::encode(Sha256::digest(bytes)),
        Content::Link(target) => format!("link to {}", target.display()),
    })
}

pub fn draft_name(id: &str) -> String {
    format!(".handoff-{id}.part")
}

/// Replaces or removes a file atomically. It never writes through a hard or symbolic link.
pub fn put(id: &str, place: &Place, content: Option<&Content>) -> io::Result<()> {
    let folder = (place.parent().ok_or(io::ErrorKind::IsADirectory)?).make_folder()?;
    let (name, draft) = (Path::new(place.name()), draft_name(id));
    match content {
        None => folder.remove_file(name)?,
        Some(Content::Link(target)) => files::link(&folder, target, &draft)?,
        Some(Content::File { bytes, mode }) => {
            let mut file = folder
                .open_with(&draft, OpenOptions::new().write(true).create_new(true))?
                .into_std();
            if let Some(mode) = mode {
                files::inherit(&file, *mode, folder.symlink_metadata(name).ok())?;
            }
            file.write_all(bytes)?;
            file.sync_all()?;
        }
    }
    if content.is_some() {
        folder.rename(&draft, &folder, name)?;
    }
    files::flush(&folder);
    Ok(())
}
