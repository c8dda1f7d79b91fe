//! The `download_artifact` tool. A download URL is a credential, so no error message includes one.

use std::{io::Write, time::Duration};

use cap_std::fs::{Dir, OpenOptions};
use handoff_protocol::{Error, ErrorCode, tools::Output};
use reqwest::{Response, Url, header::LOCATION, redirect::Policy};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{
    Result, files,
    policy::{Spot, View},
};

const DEADLINE: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 3;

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
#[allow(dead_code, reason = "ChatGPT fills in all of them")]
struct ChatFile {
    /// Where ChatGPT keeps the file.
    download_url: String,
    /// ChatGPT's id of the file.
    file_id: String,
    /// Its media type.
    mime_type: Option<String>,
    /// Its name in the chat.
    file_name: Option<String>,
    /// The same.
    name: Option<String>,
    /// Its size in bytes.
    size: Option<u64>,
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
    pub fn destination(&self, view: &View) -> Result<Spot> {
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
    let spot = input.destination(&view)?;
    let exists = || {
        Error::conflict(format!(
            "{} exists already; choose another name.",
            spot.shown
        ))
    };
    if spot.found.is_some() {
        return Err(exists());
    }
    let no_folder = |_| {
        Error::invalid(format!(
            "The folder of {} does not exist; create it first.",
            spot.shown
        ))
    };
    let folder = spot.place.open_parent().map_err(no_folder)?;
    let megabytes = view.settings.workbench.download_mb;
    let check_size = |size: u64| match size > u64::from(megabytes) << 20 {
        true => Err(Error::new(
            ErrorCode::TooLarge,
            format!(
                "The file is over {megabytes} MiB. The user can raise `workbench.download_mb`."
            ),
        )),
        false => Ok(()),
    };
    check_size(input.file.size.unwrap_or(0))?;

    let draft = Draft(
        &folder,
        format!(".handoff-{:016x}.part", rand::random::<u64>()),
    );
    let on_disk = |error: std::io::Error| spot.failure(&error);
    let (mut size, mut hash) = (0, Sha256::new());
    let transfer = async {
        let mut response = fetch(&input.file.download_url, hosts).await?;
        let mut file = folder
            .open_with(&draft.1, OpenOptions::new().write(true).create_new(true))
            .map_err(on_disk)?;
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|_| failed("the connection broke"))?
        {
            size += chunk.len() as u64;
            check_size(size)?;
            hash.update(&chunk);
            file.write_all(&chunk).map_err(on_disk)?;
        }
        crate::blocking(move || file.sync_all().map_err(|error| failed(error.kind()))).await
    };
    let in_time = tokio::time::timeout(DEADLINE, transfer).await;
    in_time.map_err(|_| failed(format!("it took over {} seconds", DEADLINE.as_secs())))??;
    if let Some(declared) = input.file.size.filter(|declared| *declared != size) {
        return Err(failed(format!(
            "it has {size} bytes, not the {declared} that were declared"
        )));
    }
    // The user may have denied downloads during the transfer.
    permit()?;
    // A hard link, unlike a rename, never replaces a file that has appeared meanwhile. Rename only
    // on a disk without hard links.
    let name = spot.place.name();
    if folder.hard_link(&draft.1, &folder, name).is_err() {
        if folder.symlink_metadata(name).is_ok() {
            return Err(exists());
        }
        folder.rename(&draft.1, &folder, name).map_err(on_disk)?;
    }
    files::flush(&folder);
    let saved = json!({ "path": spot.shown, "size": size, "sha256": format!("sha256:{}", hex::encode(hash.finalize())) });
    Ok(Output {
        structured: Some(saved.clone()),
        ..saved.into()
    })
}

async fn fetch(address: &str, hosts: HostRule) -> Result<Response> {
    let mut url = Url::parse(address).ok();
    for _ in 0..=MOST_REDIRECTS {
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
        "it was redirected more than {MOST_REDIRECTS} times"
    )))
}
