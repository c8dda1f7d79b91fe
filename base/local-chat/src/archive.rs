//! Stores chats on disk: a private folder for each, with its title and a file for each turn.

use std::{
    cmp::Reverse,
    fs, io,
    path::{Path, PathBuf},
};

use handoff_protocol::{
    TaskId,
    backend::{ChatList, ChatPlace, ChatSummary},
};
use handoff_settings::write_private;
use ulid::Ulid;

use crate::history::Turn;

const TITLE_FILE: &str = "title";
const LONGEST_TITLE: usize = 80;
const MAX_LISTED: usize = 500;

/// A chat's id. It is always well formed, so it is safe in a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChatId {
    id: Ulid,
    /// How its address begins, such as `api:`.
    scheme: &'static str,
}

impl ChatId {
    pub fn generate(scheme: &'static str) -> Self {
        let id = Ulid::new();
        Self { id, scheme }
    }

    pub fn from_url(scheme: &'static str, url: &str) -> Option<Self> {
        let id = url.strip_prefix(scheme)?.parse().ok()?;
        Some(Self { id, scheme })
    }

    pub fn url(self) -> String {
        format!("{}{}", self.scheme, self.id)
    }

    /// The chat's place. The handle is set before the first send, so that the chat can be found
    /// after a crash during it.
    pub fn place(self, saved: bool) -> ChatPlace {
        ChatPlace {
            url: saved.then(|| self.url()),
            handle: Some(self.url()),
        }
    }
}

#[derive(Clone)]
pub struct Archive(PathBuf);

fn turn_file(folder: &Path, number: usize) -> PathBuf {
    folder.join(format!("{number}.json"))
}

/// Syncs a folder. A new or renamed file survives a power cut only after this.
fn sync_folder(folder: &Path) -> io::Result<()> {
    match cfg!(unix) {
        true => fs::File::open(folder)?.sync_all(),
        false => Ok(()),
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

impl Archive {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    fn folder(&self, chat: ChatId) -> PathBuf {
        self.0.join(chat.id.to_string())
    }

    /// A chat's turns, oldest first. Empty for a chat that was never written to.
    pub async fn turns(&self, chat: ChatId) -> io::Result<Vec<Turn>> {
        let folder = self.folder(chat);
        blocking(move || {
            let mut turns = Vec::new();
            loop {
                let file = turn_file(&folder, turns.len());
                let damaged = |_| io::Error::other(format!("{} is damaged", file.display()));
                match fs::read(&file) {
                    Ok(bytes) => turns.push(serde_json::from_slice(&bytes).map_err(damaged)?),
                    Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(turns),
                    Err(error) => return Err(error),
                }
            }
        })
        .await
    }

    pub async fn create(&self, chat: ChatId, question: &str) -> io::Result<()> {
        let (root, folder) = (self.0.clone(), self.folder(chat));
        let first_line = question.trim().lines().next().unwrap_or_default();
        let title: String = first_line.chars().take(LONGEST_TITLE).collect();
        blocking(move || {
            let mut builder = fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            builder.recursive(true).create(&folder)?;
            write_private(&folder.join(TITLE_FILE), title.as_bytes())?;
            sync_folder(&root)
        })
        .await
    }

    /// Saves a turn. It creates no folder, so a turn that ends late cannot bring a deleted chat
    /// back.
    pub async fn save(&self, chat: ChatId, number: usize, turn: &Turn) -> io::Result<()> {
        let (folder, bytes) = (self.folder(chat), serde_json::to_vec(turn)?);
        blocking(move || {
            write_private(&turn_file(&folder, number), &bytes)?;
            sync_folder(&folder)
        })
        .await
    }

    /// Removes the last turn, which was never sent.
    pub async fn withdraw(&self, chat: ChatId, number: usize) -> io::Result<()> {
        match number {
            0 => self.remove(chat).await,
            _ => tokio::fs::remove_file(turn_file(&self.folder(chat), number)).await,
        }
    }

    /// Erases a task's turns. Each is replaced by an empty one, so that the others keep their
    /// numbers.
    pub async fn erase(&self, chat: ChatId, task: &TaskId) -> io::Result<()> {
        let turns = self.turns(chat).await?;
        let is_kept = |turn: &&Turn| turn.task.as_ref() != Some(task);
        for (number, _) in turns.iter().enumerate().filter(|(_, turn)| !is_kept(turn)) {
            self.save(chat, number, &Turn::default()).await?;
        }
        // Rewrite the title, because it quotes the first question.
        let first = turns.iter().filter(is_kept).find(|turn| !turn.is_erased());
        self.create(chat, first.map_or("", Turn::question)).await
    }

    pub async fn remove(&self, chat: ChatId) -> io::Result<()> {
        match tokio::fs::remove_dir_all(self.folder(chat)).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    pub async fn list(&self, scheme: &'static str) -> io::Result<ChatList> {
        let archive = self.clone();
        blocking(move || {
            let entries = match fs::read_dir(&archive.0) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    return Ok(ChatList::default());
                }
                entries => entries?,
            };
            let dated = |entry: fs::DirEntry| {
                let id = entry.file_name().to_str()?.parse().ok()?;
                let chat = ChatId { id, scheme };
                Some(Reverse((entry.metadata().ok()?.modified().ok()?, chat)))
            };
            let mut chats: Vec<_> = entries.flatten().filter_map(dated).collect();
            chats.sort();
            let summary = |Reverse((_, chat)): &Reverse<(_, ChatId)>| {
                let title = fs::read_to_string(archive.folder(*chat).join(TITLE_FILE)).ok()?;
                Some(ChatSummary {
                    title,
                    url: chat.url(),
                })
            };
            Ok(ChatList {
                partial: chats.len() > MAX_LISTED,
                chats: chats.iter().take(MAX_LISTED).filter_map(summary).collect(),
            })
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_id_is_an_address() {
        let chat = ChatId::generate("api:");
        assert_eq!(ChatId::from_url("api:", &chat.url()), Some(chat));
        for url in [
            "",
            "api:",
            "api:..",
            "api:../../../../../../../../..",
            "https://chatgpt.com/c/1",
        ] {
            assert_eq!(ChatId::from_url("api:", url), None, "{url}");
        }
    }
}
