//! Listing and reading chats, in a tab of their own that is scrolled, and never clicked or typed in.

mod stitch;
mod visitor;

use std::sync::Arc;

use handoff_protocol::{
    Problem, Reason,
    backend::{ChatList, ChatMessage, ChatSummary, Speaker, Transcript},
    limits,
};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;
use url::Url;

use self::{
    stitch::{Item, Stitched},
    visitor::{Onward, Visitor},
};
use crate::{
    chat::{convert, whole_code_blocks},
    markdown,
    snapshot::{Expected, conversation_id},
    tab::Tab,
    tabs::{AfterUse, Tabs},
};

/// Each further stretch of the sidebar is a request, and too many bring a throttle.
const MAX_CHATS: usize = 200;
const TWO_ANSWERS: &str =
    "[Left out: ChatGPT shows two answers to compare. Choose one in the chat, and read it again.]";
const RESEARCH_REPORT: &str = "[Left out: a deep research report.]";

pub struct History {
    tabs: Arc<Tabs>,
    /// Allows one visit at a time, so that a burst of calls does not cause a burst of page loads.
    turn: Arc<Mutex<()>>,
}

impl History {
    pub fn new(tabs: Arc<Tabs>) -> Self {
        Self {
            tabs,
            turn: Arc::default(),
        }
    }

    pub async fn list(&self) -> Result<ChatList, Problem> {
        let start = self.tabs.settings().chat.url.clone();
        self.visit(start, |tab, url| async move {
            list(Visitor::arrive(&tab, Expected::Start(&url)).await?).await
        })
        .await
    }

    pub async fn read(&self, url: &str) -> Result<Transcript, Problem> {
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        if conversation_id(url).is_none() || origin(url) != origin(&self.tabs.settings().chat.url) {
            return Err(Problem::with_note(
                Reason::ChatUnavailable,
                "that is not the address of a saved chat on the site in `chat.url`",
            ));
        }
        self.visit(url.into(), |tab, url| async move {
            read(Visitor::arrive(&tab, Expected::Saved(&url)).await?).await
        })
        .await
    }

    async fn visit<Found: Send + 'static, Work>(
        &self,
        url: String,
        work: impl FnOnce(Arc<Tab>, String) -> Work + Send + 'static,
    ) -> Result<Found, Problem>
    where
        Work: Future<Output = Result<Found, Problem>> + Send,
    {
        let (tabs, turn) = (self.tabs.clone(), self.turn.clone().lock_owned().await);
        // A task of its own closes the tab even if the caller has gone.
        let visit = tokio::spawn(async move {
            let _turn = turn;
            let lease = tabs.visit(&url).await?;
            let found = work(lease.tab.clone(), url).await;
            match found.as_ref().err().map(|problem| problem.reason) {
                // The user is sent to this tab to clear it.
                Some(Reason::SessionNotReady | Reason::Challenge) => {
                    lease.give_back(AfterUse::Used(None)).await;
                }
                _ => lease.end_visit().await,
            }
            found
        });
        let failed = |_| Problem::with_note(Reason::UnknownLayout, "reading the page failed");
        visit.await.map_err(failed)?
    }
}

async fn list(visitor: Visitor<'_>) -> Result<ChatList, Problem> {
    visitor.await_sidebar().await?;
    let mut found = Stitched::new(false);
    let complete = loop {
        let window: Vec<Item<ChatSummary>> = visitor.look("mountedChats", json!([])).await?;
        let Some(oldest) = window.last().map(|chat| chat.key.clone()) else {
            break found.sizes().is_empty();
        };
        found.add(window);
        if found.sizes().len() > MAX_CHATS {
            break false;
        }
        if let Onward::Stop { at_end } = visitor.show_older("chats", &oldest).await? {
            break at_end;
        }
    };
    Ok(ChatList {
        partial: !complete || found.has_gap,
        chats: found.into_contents().take(MAX_CHATS).collect(),
    })
}

/// A part of a question.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Piece {
    Text(String),
    Html(String),
    /// The name of a file or a picture, whose content the page does not show.
    Attached(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Turn {
    questions: Vec<Vec<Piece>>,
    /// `None`: the page shows two answers to choose between.
    reply_html: Option<String>,
    /// A research report, which lies in a frame of another site.
    has_frame: bool,
}

async fn read(visitor: Visitor<'_>) -> Result<Transcript, Problem> {
    let is_over: bool = visitor.look("showLatestTurn", json!([])).await?;
    let mut found = Stitched::new(true);
    let complete = loop {
        let window = mounted_turns(&visitor, &found).await?;
        let Some(oldest) = window.first().map(|turn| turn.key.clone()) else {
            break false;
        };
        found.add(window);
        if found.sizes().values().sum::<usize>() > limits::COPIED_RESULT {
            break false;
        }
        if let Onward::Stop { at_end } = visitor.show_older("turns", &oldest).await? {
            break at_end;
        }
    };
    let mut transcript = Transcript {
        messages: Vec::new(),
        partial: !complete || !is_over || found.has_gap,
    };
    for turn in found.into_contents() {
        append(&mut transcript, turn).await?;
    }
    if transcript.messages.is_empty() {
        let note = "nothing looks like the chat's messages";
        return Err(Problem::with_note(Reason::UnknownLayout, note));
    }
    // The page can leave out a question and keep its answer, and an answer can be only a picture.
    let speakers = transcript.messages.iter().map(|message| message.speaker);
    transcript.partial |= !speakers
        .zip([Speaker::User, Speaker::Assistant].into_iter().cycle())
        .all(|(speaker, expected)| speaker == expected)
        || transcript.messages.len() % 2 == 1;
    Ok(transcript)
}

async fn mounted_turns(
    visitor: &Visitor<'_>,
    found: &Stitched<Turn>,
) -> Result<Vec<Item<Turn>>, Problem> {
    let blocks = whole_code_blocks(visitor.tab).await;
    let window = visitor
        .look(
            "mountedTurns",
            json!([found.first_key(), found.sizes(), blocks]),
        )
        .await?;
    // Blocks are matched by position, which holds only if the page stood still.
    if blocks == whole_code_blocks(visitor.tab).await {
        return Ok(window);
    }
    visitor
        .look(
            "mountedTurns",
            json!([found.first_key(), found.sizes(), []]),
        )
        .await
}

/// Marks the transcript as partial if anything is left out.
async fn markdown_of(transcript: &mut Transcript, html: String) -> Result<String, Problem> {
    let converted = convert(html).await?;
    transcript.partial |= !converted.as_ref().is_ok_and(|reply| reply.is_whole);
    Ok(match converted {
        Ok(reply) => reply.markdown,
        Err(markdown::Error::PartialCode { partial }) => partial,
        Err(error) => format!("[Left out: {error}.]"),
    })
}

async fn append(transcript: &mut Transcript, turn: Turn) -> Result<(), Problem> {
    let mut questions = Vec::new();
    for pieces in turn.questions {
        let mut texts = Vec::new();
        for piece in pieces {
            texts.push(match piece {
                Piece::Text(text) => text,
                Piece::Attached(name) => {
                    transcript.partial = true;
                    format!("[Attached: {name}]")
                }
                Piece::Html(html) => markdown_of(transcript, html).await?,
            });
        }
        questions.push((Speaker::User, texts.join("\n")));
    }
    transcript.partial |= turn.has_frame || turn.reply_html.is_none();
    let mut reply = match turn.reply_html {
        Some(html) => markdown_of(transcript, html).await?,
        None => TWO_ANSWERS.into(),
    };
    if turn.has_frame {
        reply = format!("{reply}\n\n{RESEARCH_REPORT}").trim_start().into();
    }
    let said = questions
        .into_iter()
        .chain([(Speaker::Assistant, reply)])
        .filter(|(_, text)| !text.trim().is_empty());
    transcript
        .messages
        .extend(said.map(|(speaker, text)| ChatMessage { speaker, text }));
    Ok(())
}
