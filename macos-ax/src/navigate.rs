//! Brings a chat into the window and checks that it is the right one. The caller must hold the
//! window lock.

use std::time::Duration;

use handoff_protocol::{Problem, message};
use tokio::time::Instant;

use crate::{
    address::{Clues, unmentioned},
    app::{EFFECT, Window},
    driver::Pressed,
    problems,
    system::AppKind,
    view::{Row, View},
    walk::Scope,
};

/// How many chats with other titles are opened in search of one that was renamed.
const MAX_OTHER_TITLES: usize = 20;
const MAX_SHOW_MORE: usize = 5;
const SEARCH: Duration = Duration::from_secs(90);

/// Whether a draft is a message that Handoff left behind.
pub fn is_leftover(draft: &str) -> bool {
    unmentioned(draft).any(message::is_ours)
}

/// A stable name for each row: its title, and its position among the rows with that title.
fn names(rows: &[Row]) -> Vec<(String, usize)> {
    let name = |(position, row): (usize, &Row)| {
        let namesakes = rows[..position]
            .iter()
            .filter(|other| other.title == row.title);
        (row.title.clone(), namesakes.count())
    };
    rows.iter().enumerate().map(name).collect()
}

fn ambiguous() -> Problem {
    problems::unavailable(
        "several chats have this title, and the app gives no other way to tell them apart",
    )
    .with_action("Rename the one that you mean in ChatGPT's app.")
}

impl Window {
    /// Opens an empty chat. Fails rather than leave a person's draft or a reply in progress.
    pub async fn new_chat(&self) -> Result<View, Problem> {
        let view = self.look_fresh(Scope::All).await?;
        if let Some(problem) = view.occupied(is_leftover) {
            return Err(problem);
        }
        let Some(item) = view.new_chat() else {
            let missing = || problems::unknown_layout("it has no `new_chat` button or menu item");
            return Err(view.unfit.clone().unwrap_or_else(missing));
        };
        if let Pressed::No(why) = self.press(&view, item).await {
            return Err(problems::unsent(format!("New Chat: {why}")));
        }
        match self.until(Scope::All, EFFECT, View::is_empty_chat).await? {
            Some(view) => Ok(view),
            None if view.composer.is_none() => Err(view
                .unfit
                .clone()
                .unwrap_or_else(|| problems::loading("no composer"))),
            None => Err(problems::unsent("it ignored New Chat")),
        }
    }

    /// Opens a row's chat. It goes through an empty chat first, so that any messages that appear
    /// must be this row's.
    async fn visit(&self, title: &str, which: usize) -> Result<Option<View>, Problem> {
        let view = self.new_chat().await?;
        let Some(row) = view.rows.iter().filter(|row| row.title == title).nth(which) else {
            return Ok(None);
        };
        self.press(&view, row.node).await;
        let mut last = Vec::new();
        let arrived = |view: &View| {
            let confirmed = self.kind == AppKind::Classic
                || view.title.as_deref() == Some(title)
                    && view.rows.iter().any(|row| row.open && row.title == title);
            let settled = std::mem::replace(&mut last, view.messages.clone()) == view.messages;
            confirmed && !view.messages.is_empty() && (settled || view.busy)
        };
        self.until(Scope::All, EFFECT, arrived).await
    }

    async fn reveal(&self, mut view: View, clues: &Clues) -> Result<View, Problem> {
        for _ in 0..MAX_SHOW_MORE {
            let wanted =
                clues.title.is_some() && !view.rows.iter().any(|row| clues.has_title(&row.title));
            let Some(more) = view.show_more.filter(|_| wanted) else {
                break;
            };
            self.press(&view, more).await;
            let listed = view.rows.len();
            match self
                .until(Scope::All, EFFECT, |view| view.rows.len() > listed)
                .await?
            {
                Some(longer) => view = longer,
                None => break,
            }
        }
        Ok(view)
    }

    pub async fn seek(&self, clues: &Clues) -> Result<View, Problem> {
        let view = self.look_fresh(Scope::All).await?;
        if clues.is_shown(&view) {
            return Ok(view);
        }
        if let Some(problem) = view.occupied(is_leftover) {
            return Err(problem);
        }
        if view.rows.is_empty() && view.rows_hidden {
            // Raising the window would not show the list, so do not raise it when the caller
            // retries.
            self.leave_alone();
            return Err(self.no_list(&view));
        }
        let listed = self
            .until(Scope::All, EFFECT, |view| !view.rows.is_empty())
            .await?;
        let view = listed.ok_or_else(|| self.no_list(&view))?;
        let view = self.reveal(view, clues).await?;
        let (namesakes, other_titles): (Vec<_>, Vec<_>) = names(&view.rows)
            .into_iter()
            .partition(|(title, _)| clues.has_title(title));
        if clues.marks.is_empty() {
            return self.seek_title(clues, &namesakes).await;
        }
        let deadline = Instant::now() + SEARCH;
        let mut opened = 0;
        for (title, which) in namesakes
            .iter()
            .chain(other_titles.iter().take(MAX_OTHER_TITLES))
        {
            if Instant::now() >= deadline {
                break;
            }
            opened += 1;
            if let Some(view) = self
                .visit(title, *which)
                .await?
                .filter(|view| clues.marked_in(view))
            {
                return Ok(view);
            }
        }
        Err(problems::unavailable(format!("Handoff's message is in none of the {opened} chats that it opened"))
            .with_action("If the chat still exists, open it in ChatGPT's app and try again; or ask in a new chat."))
    }

    async fn seek_title(
        &self,
        clues: &Clues,
        namesakes: &[(String, usize)],
    ) -> Result<View, Problem> {
        let (title, _) = namesakes.first().ok_or_else(|| {
            problems::unavailable("no chat in the app's list has this title any more")
        })?;
        let view = self
            .visit(title, 0)
            .await?
            .ok_or_else(|| problems::unavailable("the app did not open it"))?;
        // One chat can be listed twice, and both of its rows are then marked open.
        let alone = match self.kind {
            AppKind::Current => clues.is_shown(&view),
            AppKind::Classic => namesakes.len() == 1,
        };
        if alone { Ok(view) } else { Err(ambiguous()) }
    }

    pub fn no_list(&self, view: &View) -> Problem {
        match (view.composer.is_none(), &view.unfit, self.kind) {
            (true, Some(problem), _) => problem.clone(),
            (.., AppKind::Current) if view.rows_hidden => problems::hidden_list(),
            (.., AppKind::Current) => problems::unavailable("the app lists no chats"),
            (.., AppKind::Classic) => problems::unavailable("the app has no menu of chats")
                .with_action(
                    "Add that menu's name to `chats_menu` in macos-labels.toml in Handoff's home.",
                ),
        }
    }
}
