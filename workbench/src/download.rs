//! Fetches files from a chat, for `download_artifact` and for an answer that returns some. A
//! download URL is a credential, so no error message includes one.

use std::{io::Write, time::Duration};

use cap_std::fs::{Dir, OpenOptions};
use handoff_protocol::{
    Error, ErrorCode, limits,
    returned_files::{ChatFile, Download},
    tools::Output,
};
use reqwest::{Response, Url, header::LOCATION, redirect::Policy};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, timeout_at};

use crate::{
    Result, Workbench, files,
    policy::{ResolvedPath, View},
};

const DEADLINE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 3;

/// Says whether a file may be downloaded from a URL.
pub type HostRule = fn(&Url) -> bool;

pub fn openai_hosts(url: &Url) -> bool {
    let is_theirs = |host: &str| {
        host.ends_with(".oaiusercontent.com") || host == "oaidalleapiprodscus.blob.core.windows.net"
    };
    url.scheme() == "https"
        && url.port().is_none()
        && url.username().is_empty()
        && url.password().is_none()
        && url.fragment().is_none()
        && url.domain().is_some_and(is_theirs)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// The file in the chat.
    file: ChatFile,
    /// Where to save it.
    path: String,
}

impl Input {
    pub fn destination(&self, view: &View) -> Result<ResolvedPath> {
        view.find_to_change(&self.path, false)
    }
}

fn failed(why: impl std::fmt::Display) -> Error {
    Error::conflict(format!(
        "The download failed, and nothing was saved: {why}."
    ))
}

/// A partly downloaded file, which is removed when dropped.
struct Draft<'a>(&'a Dir, String);

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        let _ = self.0.remove_file(&self.1);
    }
}

pub async fn download(
    permit: impl Fn() -> Result<View>,
    hosts: HostRule,
    input: Input,
) -> Result<Output> {
    let view = permit()?;
    let resolved = input.destination(&view)?;
    let exists = || {
        Error::conflict(format!(
            "{} exists already; choose another name.",
            resolved.shown
        ))
    };
    if resolved.found.is_some() {
        return Err(exists());
    }
    let no_folder = |_| {
        Error::invalid(format!(
            "The folder of {} does not exist; create it first.",
            resolved.shown
        ))
    };
    let folder = resolved.place.open_parent().map_err(no_folder)?;
    let draft = Draft(
        &folder,
        format!(".handoff-{:016x}.part", rand::random::<u64>()),
    );
    let on_disk = |error: std::io::Error| resolved.failure(&error);
    let mut file = folder
        .open_with(&draft.1, OpenOptions::new().write(true).create_new(true))
        .map_err(on_disk)?;
    let mut hash = Sha256::new();
    let mut allowance = Allowance::new(view.settings.workbench.download_mb);
    let keep = |chunk: &[u8]| {
        hash.update(chunk);
        file.write_all(chunk).map_err(on_disk)
    };
    let size = allowance.transfer(&input.file, hosts, keep).await?;
    crate::blocking(move || file.sync_all().map_err(|error| failed(error.kind()))).await?;
    // The user may have denied downloads during the transfer.
    permit()?;
    // A hard link, unlike a rename, never replaces a file that has appeared meanwhile. Rename only
    // on a disk without hard links.
    let name = resolved.place.name();
    if folder.hard_link(&draft.1, &folder, name).is_err() {
        if folder.symlink_metadata(name).is_ok() {
            return Err(exists());
        }
        folder.rename(&draft.1, &folder, name).map_err(on_disk)?;
    }
    files::flush(&folder);
    let saved = json!({ "path": resolved.shown, "size": size, "sha256": format!("sha256:{}", hex::encode(hash.finalize())) });
    Ok(Output {
        structured: Some(saved.clone()),
        ..saved.into()
    })
}

impl Workbench {
    /// Fetches the files that come with an answer. They share one download's size and time. This
    /// needs no right, as nothing is written to the user's folders.
    pub async fn download_returned(&self, files: &[ChatFile]) -> Vec<Download> {
        let mut allowance = Allowance::new(self.settings().workbench.download_mb);
        let mut downloads = Vec::new();
        for file in files.iter().take(limits::RETURNED_FILES) {
            let mut data = Vec::new();
            let keep = |chunk: &[u8]| -> Result<()> {
                data.extend_from_slice(chunk);
                Ok(())
            };
            let fetched = allowance
                .transfer(file, self.deps.download_hosts, keep)
                .await;
            let name = file.file_name.as_ref().or(file.name.as_ref());
            downloads.push(Download {
                name: name.unwrap_or(&file.file_id).clone(),
                content: fetched.map(|_| data).map_err(|error| error.message),
            });
        }
        if let Some(more @ 1..) = files.len().checked_sub(limits::RETURNED_FILES) {
            downloads.push(Download {
                name: format!("{more} more"),
                content: Err(format!(
                    "An answer carries at most {} files.",
                    limits::RETURNED_FILES
                )),
            });
        }
        downloads
    }
}

/// What one call may still download.
struct Allowance {
    megabytes: u32,
    used: u64,
    until: Instant,
}

impl Allowance {
    fn new(megabytes: u32) -> Self {
        Self {
            megabytes,
            used: 0,
            until: Instant::now() + DEADLINE,
        }
    }

    fn check(&self, size: u64) -> Result<()> {
        if self.used.saturating_add(size) <= u64::from(self.megabytes) << 20 {
            return Ok(());
        }
        let beside = if self.used > 0 {
            ", with those before it,"
        } else {
            ""
        };
        let message = format!(
            "The file{beside} is over {} MiB. The user can raise `workbench.download_mb`.",
            self.megabytes
        );
        Err(Error::new(ErrorCode::TooLarge, message))
    }

    /// Passes each chunk of the file to `keep`, and returns its size.
    async fn transfer(
        &mut self,
        file: &ChatFile,
        hosts: HostRule,
        mut keep: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<u64> {
        self.check(file.size.unwrap_or(0))?;
        let receive = async {
            let (mut response, mut size) = (fetch(&file.download_url, hosts).await?, 0u64);
            while let Some(chunk) =
                (response.chunk().await).map_err(|_| failed("the connection broke"))?
            {
                size += chunk.len() as u64;
                self.check(size)?;
                keep(&chunk)?;
            }
            Result::Ok(size)
        };
        let in_time = timeout_at(self.until, receive).await;
        let size = in_time
            .map_err(|_| failed(format!("it took over {} seconds", DEADLINE.as_secs())))??;
        if let Some(declared) = file.size.filter(|declared| *declared != size) {
            return Err(failed(format!(
                "it has {size} bytes, not the {declared} that were declared"
            )));
        }
        self.used += size;
        Ok(size)
    }
}

async fn fetch(address: &str, hosts: HostRule) -> Result<Response> {
    let mut url = Url::parse(address).ok();
    for _ in 0..=MAX_REDIRECTS {
        let allowed = url.filter(hosts).ok_or_else(|| {
            failed("its address is not one of ChatGPT's file hosts; pass a file of this chat")
        })?;
        let mut client = reqwest::Client::builder().redirect(Policy::none());
        if allowed.scheme() == "http" {
            client = client.tls_certs_only([]).no_proxy();
        }
        let client = client
            .build()
            .map_err(|_| failed("this machine has no TLS certificates"))?;
        let response = client
            .get(allowed.clone())
            .send()
            .await
            .map_err(|_| failed("its host cannot be reached"))?;
        match response
            .headers()
            .get(LOCATION)
            .filter(|_| response.status().is_redirection())
        {
            Some(next) => url = next.to_str().ok().and_then(|next| allowed.join(next).ok()),
            None if response.status() == 200 => return Ok(response),
            None => {
                return Err(failed(format!(
                    "its host answered HTTP {}",
                    response.status().as_u16()
                )));
            }
        }
    }
    Err(failed(format!(
        "it was redirected more than {MAX_REDIRECTS} times"
    )))
}
