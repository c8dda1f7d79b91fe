//! Everything about the simulated site that a test can change while it runs.

mod choices;

use std::time::Duration;

use serde::Serialize;

pub use choices::*;

use crate::{Behaviour, Wait};

/// The site's settings. The default is a healthy shell page, whose only delay is a brief one in
/// its list of apps.
///
/// Open pages follow a change at once. A delay is measured afresh against each new value, so
/// setting a long one back to zero ends it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub layout: Layout,
    pub language: Language,
    /// Gives one attribute, id or class another name wherever the page renders it.
    pub rename: Option<Marker>,
    /// Replaces the composer with look-alike editors and buttons that have no form or role.
    pub composer_structure_gone: bool,
    pub sidebar_collapsed: bool,
    /// How long after a load the sidebar's list is empty and marked busy.
    pub sidebar_delay: Duration,
    /// The sidebar mounts this many chats around the viewport. Otherwise it lists 28 at a time,
    /// with a loading row below them while there are more.
    pub sidebar_window: Option<usize>,
    /// How long that row shows, once it is in view.
    pub sidebar_page_delay: Duration,
    /// Shell rows have no link, as the early ones had none.
    pub sidebar_rows_unlinked: bool,
    /// How long after a scroll the mounted rows or turns follow it.
    pub scroll_delay: Duration,

    /// Signed in, logged out or challenged.
    pub access: Access,
    /// The "Too many requests" dialog covers the page.
    pub throttled: bool,
    /// The "Suspicious activity" banner shows.
    pub account_warning: bool,
    /// A modal dialog about something else covers the composer.
    pub unrelated_dialog: bool,
    /// Saved conversations do not load.
    pub load_failure: Option<LoadFailure>,
    /// The challenge provider's script tag is on healthy pages too.
    pub challenge_script: bool,
    /// Harmless `role=alert` nodes that only a screen reader meets.
    pub screen_reader_alerts: bool,

    /// How long after a load a placeholder stands in for the editor.
    pub editor_delay: Duration,
    /// How long after the editor the model picker mounts.
    pub picker_delay: Duration,
    /// How long after a load a conversation's turns show.
    pub history_delay: Duration,
    /// How long Send stays disabled after the text changes.
    pub send_disabled_for: Duration,
    /// How long an upload's tile stays busy.
    pub upload_delay: Duration,
    /// Uploads are renamed from `x.md` to `x(1).md`.
    pub rename_uploads: bool,

    /// Clicks do nothing while the document is hidden or unfocused.
    pub ignore_background_clicks: bool,
    /// Clicks made by script do nothing.
    pub ignore_untrusted_clicks: bool,
    /// This many clicks on Send do nothing. Counts down.
    pub swallow_send_clicks: u32,
    /// In the shell layout Send is `type=button`, like Voice and Stop.
    pub send_is_plain_button: bool,
    /// The next page that is typed into moves to this URL and takes the text along. Fires once.
    pub drift_on_typing: Option<String>,

    pub escaping: Escaping,
    /// Unsent text returns on reopening. All new chats at one address share one draft.
    pub keep_drafts: bool,
    /// The text stays in the editor, and in the draft, after a successful send.
    pub text_stays_after_send: bool,
    /// The page shows a message before the server has saved it.
    pub optimistic_bubble: bool,
    /// A message is received at once, but saved and answered only after this wait.
    #[serde(skip)]
    pub save_late: Option<Wait>,
    /// The address of a new chat between its first send and its lasting id.
    pub provisional_id: Option<ProvisionalId>,
    /// How long the provisional address outlasts the save.
    pub provisional_for: Duration,

    /// The Chat or Work control of a new chat, if it has one.
    pub mode_toggle: Option<ModeToggle>,
    pub new_chat_mode: Mode,

    /// The apps that `@` offers, in order. A page keeps those that it was loaded with.
    pub apps: Vec<String>,
    /// Apps whose rows end in "Connect", kept likewise.
    pub uninstalled_apps: Vec<String>,
    /// How long after an `@` its list has only built-in rows and a skeleton.
    pub apps_delay: Duration,
    pub apps_arrival: AppsArrival,
    /// The one among them that stands for the connector.
    pub connector_app: String,
    #[serde(skip)]
    pub chip_needed: ChipNeeded,

    pub models: Vec<Model>,
    /// The slug of the model that a new chat starts with.
    pub model: String,
    /// The steps of the slider, which depend on the plan.
    pub efforts: Vec<Effort>,
    pub effort: Effort,
    /// Slider steps that the plan does not include.
    pub locked_efforts: Vec<Effort>,
    /// The whole effort slider is disabled, with a reset date in its tooltip.
    pub usage_limited: bool,
    /// The picker takes clicks and keys but keeps its selection.
    pub picker_ignores_choices: bool,
    /// A choice in the picker becomes `model` and `effort` for later chats.
    pub picker_remembers: bool,
    /// So does the choice that a message is sent with.
    #[serde(skip)]
    pub send_remembers: bool,
    /// An open page does not follow a change of `model` and `effort`.
    pub pages_keep_selection: bool,
    /// On each page, this many choices are taken back as the picker closes.
    pub picker_takes_back: u32,
    /// Caps any model's tools at the Pro step.
    #[serde(skip)]
    pub pro_effort_tools: ToolAccess,
    pub research: Research,

    /// How many of the latest exchanges are mounted.
    pub turn_window: usize,
    /// That window moves to earlier exchanges as the thread is scrolled.
    pub turn_window_scrolls: bool,
    /// The thread jumps back to its newest turn even after a wheel event.
    pub thread_ignores_wheel: bool,
    /// The shell keeps an empty place for this exchange, counted from zero.
    pub undrawn_turn: Option<usize>,
    /// The newest finished turn has a second answer beside it, and asks which is better.
    pub compares_answers: bool,
    /// Shell questions are paragraphs, not text with its line breaks.
    pub rendered_questions: bool,
    /// The newest exchange is drawn without its question.
    pub user_bubble_vanishes: bool,
    /// Earlier pages left hidden in the shell layout, each with editor, turn, Stop and approval.
    pub hidden_copies: usize,
    /// Finished replies hold an editable text box.
    pub editable_replies: bool,
    /// Classic turns are `article`, not `section`.
    pub article_turns: bool,
    /// Shell turns have a state attribute.
    pub turn_state_attribute: bool,
    /// How late `in_progress` appears in that attribute.
    pub in_progress_delay: Duration,
    /// Classic replies name their model in `data-message-model-slug`.
    pub model_slug_attribute: bool,
    pub approval_placement: ApprovalPlacement,
    /// The approval card says "Allow", not "Allow once".
    pub short_allow_label: bool,
    pub notice_form: NoticeForm,
    pub code_blocks: CodeBlocks,
    /// A formula's source is in `data-math-source`, not in a MathML annotation.
    pub math_source_attribute: bool,
    /// The shell layout draws replies with its newer component renderer.
    pub component_replies: bool,

    /// For turns that nothing was scripted for.
    #[serde(skip)]
    pub behaviour: Behaviour,
    /// How long after the save a reply starts to show.
    #[serde(skip)]
    pub reply_delay: Duration,
    /// How long the model thinks before it answers.
    #[serde(skip)]
    pub think: Duration,
    /// The pause between two chunks of an answer written on the page.
    #[serde(skip)]
    pub chunk_delay: Duration,
    /// Turns that use tools show [`QUOTED_NOTICES`](crate::QUOTED_NOTICES) from start to end.
    #[serde(skip)]
    pub quote_notices: bool,
    #[serde(skip)]
    pub era: Era,
    /// A tool result of more bytes than this is cut at a line boundary.
    #[serde(skip)]
    pub result_limit: usize,
    #[serde(skip)]
    pub call_timeout: Duration,
    /// How often a call that got no answer is repeated.
    #[serde(skip)]
    pub call_repeats: u32,
    #[serde(skip)]
    pub call_repeat_delay: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            layout: Layout::Shell,
            language: Language::English,
            rename: None,
            composer_structure_gone: false,
            sidebar_collapsed: false,
            sidebar_delay: Duration::ZERO,
            sidebar_window: None,
            sidebar_page_delay: Duration::from_millis(100),
            sidebar_rows_unlinked: false,
            scroll_delay: Duration::ZERO,
            access: Access::SignedIn,
            throttled: false,
            account_warning: false,
            unrelated_dialog: false,
            load_failure: None,
            challenge_script: true,
            screen_reader_alerts: false,
            editor_delay: Duration::ZERO,
            picker_delay: Duration::ZERO,
            history_delay: Duration::ZERO,
            send_disabled_for: Duration::ZERO,
            upload_delay: Duration::ZERO,
            rename_uploads: false,
            ignore_background_clicks: false,
            ignore_untrusted_clicks: false,
            swallow_send_clicks: 0,
            send_is_plain_button: false,
            drift_on_typing: None,
            escaping: Escaping::Markup,
            keep_drafts: true,
            text_stays_after_send: false,
            optimistic_bubble: true,
            save_late: None,
            provisional_id: Some(ProvisionalId::Web),
            provisional_for: Duration::ZERO,
            mode_toggle: Some(ModeToggle::Pressed),
            new_chat_mode: Mode::Chat,
            apps: ["Handoff Desktop", "Handoff", "Handoff (old)", "GitHub"]
                .map(String::from)
                .into(),
            uninstalled_apps: vec!["Handoff Cloud".into(), "Notion".into()],
            apps_delay: Duration::from_millis(30),
            apps_arrival: AppsArrival::Once,
            connector_app: "Handoff".into(),
            chip_needed: ChipNeeded::Never,
            models: vec![
                Model::new("gpt-5-5", "GPT-5.5"),
                Model::new("gpt-5-5-pro", "GPT-5.5 Pro"),
                Model::new("gpt-5-5-mini", "GPT-5.5 mini"),
                Model::new("o3", "o3"),
                Model::new("gpt-6-2", "6.2"),
                Model::new("gpt-6", "6"),
                Model {
                    older: true,
                    ..Model::new("gpt-5-2", "GPT-5.2")
                },
            ],
            model: "gpt-5-5".into(),
            efforts: vec![
                Effort::Instant,
                Effort::Medium,
                Effort::High,
                Effort::ExtraHigh,
                Effort::Pro,
            ],
            effort: Effort::Medium,
            locked_efforts: Vec::new(),
            usage_limited: false,
            picker_ignores_choices: false,
            picker_remembers: true,
            send_remembers: false,
            pages_keep_selection: false,
            picker_takes_back: 0,
            pro_effort_tools: ToolAccess::Full,
            research: Research::default(),
            turn_window: 11,
            turn_window_scrolls: false,
            thread_ignores_wheel: false,
            undrawn_turn: None,
            compares_answers: false,
            rendered_questions: false,
            user_bubble_vanishes: false,
            hidden_copies: 0,
            editable_replies: false,
            article_turns: false,
            turn_state_attribute: true,
            in_progress_delay: Duration::ZERO,
            model_slug_attribute: true,
            approval_placement: ApprovalPlacement::InTurn,
            short_allow_label: false,
            notice_form: NoticeForm::Alert,
            code_blocks: CodeBlocks::Plain,
            math_source_attribute: false,
            component_replies: true,
            behaviour: Behaviour::Normal,
            reply_delay: Duration::ZERO,
            think: Duration::ZERO,
            chunk_delay: Duration::ZERO,
            quote_notices: false,
            era: Era::Discover,
            result_limit: 28 * 1024,
            call_timeout: Duration::from_secs(60),
            call_repeats: 0,
            call_repeat_delay: Duration::from_millis(250),
        }
    }
}

/// How deep research goes. Its report is the answer closure's Markdown, shown in a frame.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Research {
    /// The account has it. A temporary chat never does.
    pub offered: bool,
    /// The classic layout shows its earlier form: a pill beside the picker, not a chip.
    pub pill_outside_editor: bool,
    /// It is still on after a send.
    pub survives_send: bool,
    /// The first reply is a clarifying question, and the next message starts the run.
    #[serde(skip)]
    pub asks_first: bool,
    /// How long the plan shows before the run starts by itself. A click on Start cuts it short.
    #[serde(skip)]
    pub countdown: Wait,
    #[serde(skip)]
    pub duration: Wait,
}

impl Default for Research {
    fn default() -> Self {
        Self {
            offered: true,
            pill_outside_editor: false,
            survives_send: false,
            asks_first: false,
            countdown: Wait::For(Duration::ZERO),
            duration: Wait::For(Duration::ZERO),
        }
    }
}

impl Settings {
    /// The model with this slug, to lock it or take its tools away.
    pub fn model_mut(&mut self, slug: &str) -> Option<&mut Model> {
        self.models.iter_mut().find(|model| model.slug == slug)
    }

    /// How many of the latest exchanges a page is given.
    pub(crate) fn turns_given(&self) -> usize {
        if self.turn_window_scrolls {
            usize::MAX
        } else {
            self.turn_window
        }
    }

    pub(crate) fn tool_access(&self, slug: &str, effort: Effort) -> ToolAccess {
        let model = self.models.iter().find(|model| model.slug == slug);
        let access = model.map_or(ToolAccess::Full, |model| model.tools);
        match effort {
            Effort::Pro => access.min(self.pro_effort_tools),
            _ => access,
        }
    }
}
