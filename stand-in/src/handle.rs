//! The handle that a test or the demo holds.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::runtime::Runtime;

use crate::site::Site;
use crate::site::wire::ToPage;
use crate::{
    Approval, Behaviour, PageId, Question, Record, Seed, Seeded, Settings, Space, default_answer,
    model, web,
};

/// How to start a [`StandIn`].
#[derive(Clone, Debug)]
pub struct Config {
    pub settings: Settings,
    /// The file that `npm run bundle` writes. Without it the editor is a plain contenteditable.
    pub prosemirror_bundle: Option<PathBuf>,
    /// A module to serve in place of the page's own script. It must use the wire types in
    /// `page/types.js`.
    pub page_script: Option<String>,
    /// How long a wait lasts before it gives up.
    pub patience: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            prosemirror_bundle: None,
            page_script: None,
            patience: Duration::from_secs(30),
        }
    }
}

/// A running simulated ChatGPT. It has its own threads, so its caller may block, and it stops
/// when dropped.
pub struct StandIn {
    site: Arc<Site>,
    url: String,
    patience: Duration,
    runtime: Option<Runtime>,
}

impl StandIn {
    /// Serves the site on a free loopback port.
    pub fn start(config: Config) -> Result<Self> {
        let assets = web::Assets::load(config.prosemirror_bundle.as_deref(), config.page_script)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let url = format!("http://{}", listener.local_addr()?);
        let site = Arc::new(Site::new(config.settings, Arc::new(default_answer))?);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("stand-in")
            .enable_all()
            .build()?;
        runtime.spawn(web::serve(listener, site.clone(), assets));
        Ok(Self {
            site,
            url,
            patience: config.patience,
            runtime: Some(runtime),
        })
    }

    /// The site's address, with no trailing slash.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The address of a new chat in a project or with a custom GPT.
    pub fn space_url(&self, space: &Space) -> String {
        format!("{}{}", self.url, space.home_path())
    }

    /// Gives the model the connector's full MCP URL. The next call uses it, even in a running turn.
    pub fn set_connector(&self, url: impl Into<String>) {
        self.site.lock().connector_url = Some(url.into());
    }

    /// Adds the app as a person would: ChatGPT lists its tools, and pages that load from now on
    /// offer it. Returns how many tools it has.
    pub async fn add_app(&self, url: &str) -> Result<usize> {
        // Offer the app first, because a message may follow the listing at once.
        self.set_connector(url);
        self.configure(|settings| {
            let app = settings.connector_app.clone();
            settings.uninstalled_apps.retain(|other| *other != app);
            if !settings.apps.contains(&app) {
                settings.apps.push(app);
            }
        });
        let era = self.site.lock().settings.era;
        model::list_tools(&self.site.http, url, era).await
    }

    /// Replaces [`default_answer`] as the source of the model's answers. The closure returns
    /// Markdown.
    pub fn answer_with(&self, answer: impl Fn(&Question) -> String + Send + Sync + 'static) {
        self.site.lock().mind = Arc::new(answer);
    }

    /// Has the model work on each task with any of the connector's tools. It submits what `work`
    /// returns, or ends its turn without an answer.
    pub fn work_with<Work>(
        &self,
        work: impl Fn(Arc<crate::Task>, crate::Hands) -> Work + Send + Sync + 'static,
    ) where
        Work: Future<Output = Option<String>> + Send + 'static,
    {
        self.site.lock().agent = Some(Arc::new(move |task, hands| Box::pin(work(task, hands))));
    }

    /// Changes settings and pushes them to open pages. [`Self::sync`] waits until they show.
    pub fn configure(&self, change: impl FnOnce(&mut Settings)) {
        self.site.lock().configure(change);
    }

    /// Queues behaviours, one for each coming message in any conversation. Once they are used
    /// up, [`Settings::behaviour`] applies.
    pub fn script(&self, behaviours: impl IntoIterator<Item = Behaviour>) {
        self.site.lock().script.extend(behaviours);
    }

    /// Creates a saved conversation.
    pub fn seed(&self, seed: Seed) -> Seeded {
        let (id, path) = self.site.lock().seed(seed);
        let url = format!("{}{path}", self.url);
        Seeded { id, url }
    }

    /// A copy of the record as it is now.
    pub fn record(&self) -> Record {
        self.site.record.borrow().clone()
    }

    /// Waits until `condition` holds, and returns the record of that moment. The condition must
    /// not call the stand-in. Fails after [`Config::patience`].
    pub async fn wait_for(&self, condition: impl FnMut(&Record) -> bool) -> Result<Record> {
        let mut changes = self.site.record.subscribe();
        let reached = async {
            changes
                .wait_for(condition)
                .await
                .map(|record| record.clone())
        };
        let record = tokio::time::timeout(self.patience, reached).await;
        Ok(record
            .with_context(|| format!("gave up waiting; the stand-in saw {}", self.record()))??)
    }

    /// Waits until every open page has drawn what was pushed to it, and all that it reported
    /// before is in the record. A frozen page makes this fail after [`Config::patience`].
    pub async fn sync(&self) -> Result<()> {
        let replies = self.site.lock().ping_pages();
        // A page that closes drops its sender, which counts as an answer.
        tokio::time::timeout(self.patience, futures::future::join_all(replies))
            .await
            .context("an open page does not answer")?;
        Ok(())
    }

    /// Lets every turn and late save that is held now go on, and returns how many there were.
    /// Wait for [`Record::paused`] first.
    pub fn release(&self) -> usize {
        self.site.lock().release(None)
    }

    /// Like [`Self::release`], in one conversation.
    pub fn release_in(&self, conversation_id: &str) -> usize {
        self.site.lock().release(Some(conversation_id))
    }

    /// Answers every approval card that is up, as a person would, and returns how many there were.
    pub fn answer_approval(&self, answer: Approval) -> usize {
        self.site.lock().answer_approval(None, answer)
    }

    /// Stops a conversation's running turn as a person would. It is not listed in [`Record::stops`].
    pub fn stop_turn(&self, conversation_id: &str) {
        self.site.lock().stop_turn(conversation_id);
    }

    /// Replaces what an open page's composer holds, as a person would. Empty text clears it.
    pub fn type_draft(&self, page: PageId, text: &str) {
        self.site.lock().push(page, &ToPage::TypeDraft { text });
    }

    /// Leaves unsent text for the next page that opens a new chat at the site's root.
    pub fn leave_new_chat_draft(&self, text: &str) {
        self.site.lock().leave_draft("/", text);
    }

    /// Moves an open page to another address of the site without a load, as a sidebar link does.
    pub fn navigate(&self, page: PageId, url: &str) {
        self.site.lock().push(page, &ToPage::Navigate { url });
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        // Dropping a runtime blocks, which is not allowed inside another one.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
