//! The chats that a backend already has: listing them, finding one by its title, reading it.

use std::sync::Arc;

use handoff_protocol::{
    Error, ErrorCode, Problem,
    backend::{Backend, ChatList, ChatQuery, ChatSummary, FoundChat, ReadChat},
    limits, paging,
};
use handoff_settings::ReplyMode;

use crate::{Queue, Result, viewing};

const MAX_CANDIDATES: usize = 20;
const NOT_OPTED_IN: &str = "Listing or reading chats takes text off ChatGPT's web page, which Handoff does only if you opt in: \
OpenAI's terms forbid extracting output automatically, so it may put your account at risk. \
If you accept that, run `handoff config set chat.reply auto`. For the API's chats, name that backend instead.";

impl Queue {
    pub async fn list_chats(&self, query: &ChatQuery) -> Result<ChatList> {
        let backend = self.backend_of(query)?;
        let mut list = self.ask_backend(&*backend, backend.list_chats()).await?;
        for chat in &mut list.chats {
            chat.title = one_line(&chat.title);
        }
        Ok(list)
    }

    pub async fn find_chat(&self, query: &ChatQuery) -> Result<FoundChat> {
        limits::check_length("The chat's name", &query.chat, limits::PATH)?;
        let name = query.chat.trim();
        if name.is_empty() {
            return Err(Error::invalid(
                "The chat's name is empty; pass its title, or a part of that",
            ));
        }
        let backend = self.backend_of(query)?.kind();
        // An address reaches a chat that is too old to be listed.
        let summary =
            if backend.capabilities().web_page && is_on_site(name, &self.settings().chat.url) {
                ChatSummary {
                    title: name.into(),
                    url: name.into(),
                }
            } else {
                let query = ChatQuery {
                    backend: Some(backend),
                    ..ChatQuery::default()
                };
                choose(&self.list_chats(&query).await?, name)?.clone()
            };
        Ok(FoundChat { backend, summary })
    }

    pub async fn read_chat(&self, query: &ChatQuery) -> Result<ReadChat> {
        let chat = self.find_chat(query).await?;
        let backend = self.backend(chat.backend)?;
        let reading = backend.read_chat(&chat.summary.url);
        let transcript = self.ask_backend(&*backend, reading).await?;
        Ok(ReadChat { chat, transcript })
    }

    fn backend_of(&self, query: &ChatQuery) -> Result<Arc<dyn Backend>> {
        // A title may begin like an address, but has spaces.
        let chat = query.chat.trim();
        let mut kinds = self.deps.backends.iter().map(|backend| backend.kind());
        let owner = kinds.find(|kind| {
            let scheme = kind.capabilities().scheme;
            scheme.is_some_and(|scheme| chat.starts_with(scheme) && !chat.contains(' '))
        });
        let named = query.backend.or(owner);
        self.backend(named.unwrap_or(self.settings().chat.backend))
    }

    /// Runs `work` if the user allows it and the account is not paused. A throttle that it meets
    /// pauses the account.
    async fn ask_backend<Found>(
        &self,
        backend: &dyn Backend,
        work: impl Future<Output = std::result::Result<Found, Problem>>,
    ) -> Result<Found> {
        if backend.capabilities().web_page && self.settings().chat.reply == ReplyMode::Mcp {
            return Err(Error::conflict(NOT_OPTED_IN));
        }
        if let Some(pause) = self.pause_of(backend.kind()) {
            return Err(refusal(pause));
        }
        let outcome = self.closing.run_until_cancelled(work).await;
        let outcome = outcome.ok_or_else(viewing::closing)?;
        if let Err(problem) = &outcome
            && backend.capabilities().chatgpt
        {
            self.pause_if_limited(problem.reason).await;
        }
        outcome.map_err(refusal)
    }
}

/// Gives a `Conflict`. A client would retry `Unavailable` at once, and each try would load the page
/// again.
fn refusal(problem: Problem) -> Error {
    let problem = match problem.awaits_a_task_id() {
        true => problem.with_action("Try again; if it fails again, run `handoff doctor`."),
        false => problem,
    };
    Error::conflict(problem.to_string())
}

fn is_on_site(name: &str, start_url: &str) -> bool {
    let origin: Vec<_> = start_url.split('/').take(3).collect();
    name.strip_prefix(&origin.join("/"))
        .is_some_and(|path| path.starts_with('/') && path.contains("/c/"))
}

fn one_line(title: &str) -> String {
    title.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The chat that fits `name` best. Several equal fits are an error.
fn choose<'a>(list: &'a ChatList, name: &str) -> Result<&'a ChatSummary> {
    let title = one_line(name);
    let folded = title.to_lowercase();
    let ways: [&dyn Fn(&ChatSummary) -> bool; 4] = [
        &|chat| chat.url == name,
        &|chat| chat.title == title,
        &|chat| chat.title.to_lowercase() == folded,
        &|chat| chat.title.to_lowercase().contains(&folded),
    ];
    let found = (ways.iter())
        .map(|fits| list.chats.iter().filter(|chat| fits(chat)).collect())
        .find(|found: &Vec<_>| !found.is_empty())
        .unwrap_or_default();
    match found[..] {
        [chat] => Ok(chat),
        [] => {
            let message = match list.partial {
                true => format!(
                    "No chat has \"{title}\" in its title among the {} newest, which are all that could be listed. Check the title, or pass an older chat's address.",
                    list.chats.len()
                ),
                false => format!(
                    "No chat has \"{title}\" in its title. List the chats to see their titles."
                ),
            };
            Err(Error::new(ErrorCode::NotFound, message))
        }
        _ => Err(ambiguous(&title, &found)),
    }
}

fn ambiguous(name: &str, found: &[&ChatSummary]) -> Error {
    // The desktop app has no addresses but those that are made from titles.
    let fix = match found.iter().all(|chat| chat.url == found[0].url) {
        true => "Rename the one that you mean",
        false => "Pass the whole title of one, or its address",
    };
    let mut message = format!("{} chats match \"{name}\". {fix}:", found.len());
    for chat in found.iter().take(MAX_CANDIDATES) {
        message += &format!("\n- {} ({})", paging::fitting(&chat.title, 200), chat.url);
    }
    if found.len() > MAX_CANDIDATES {
        message += &format!("\n- and {} more", found.len() - MAX_CANDIDATES);
    }
    Error::invalid(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(partial: bool) -> ChatList {
        let chats = [
            ("Rust plan, part 2", "a"),
            ("Rust plan", "b"),
            ("Größe", "c"),
            ("Twin", "t"),
            ("Twin", "t"),
            ("Notes", "d"),
            ("Notes", "e"),
            ("notes", "f"),
        ];
        let chats = chats.map(|(title, url)| ChatSummary {
            title: title.into(),
            url: format!("chat:{url}"),
        });
        ChatList {
            chats: chats.into(),
            partial,
        }
    }

    #[test]
    fn the_closest_fit_wins() {
        for (name, url) in [
            ("Rust plan", "chat:b"),
            ("rust\u{a0} PLAN", "chat:b"),
            ("PART 2", "chat:a"),
            ("GRÖ", "chat:c"),
            ("notes", "chat:f"),
            ("chat:e", "chat:e"),
        ] {
            assert_eq!(choose(&list(false), name).unwrap().url, url, "{name}");
        }
    }

    #[test]
    fn several_fits_are_listed_and_none_says_how_far_it_looked() {
        let error = |partial, name| choose(&list(partial), name).unwrap_err().message;
        assert!(error(false, "Notes").ends_with(":\n- Notes (chat:d)\n- Notes (chat:e)"));
        assert!(error(false, "rust").starts_with("2 chats match \"rust\"."));
        assert!(error(false, "twin").contains("Rename the one"));
        assert!(!error(false, "Go").contains("newest"));
        assert!(error(true, "Go").contains("among the 8 newest"));
    }

    #[test]
    fn an_address_counts_only_on_the_configured_site() {
        let on_site = |name| is_on_site(name, "https://example.test/g/g-p-1/project");
        assert!(on_site("https://example.test/c/1"));
        assert!(!on_site("https://example.test.invalid/c/1"));
        assert!(!on_site("https://example.test/"));
    }
}
