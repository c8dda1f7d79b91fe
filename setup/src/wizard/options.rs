//! Setup's flags: one for each of its questions.

use std::time::Duration;

use handoff_protocol::{
    Effort,
    settings::{BackendKind, TunnelKind},
};
use handoff_settings::ReplyMode;
use handoff_terminal::args::{duration, listed};

use crate::hosts::HostOptions;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("beyond_hosts").multiple(true).conflicts_with("hosts_only").args([
    "backend", "reply", "tunnel", "tunnel_id", "public_url", "app", "api_url", "model", "effort",
    "chat_url", "deny", "service",
]))]
#[group(skip)]
pub struct Options {
    /// Ask nothing: take the flags, the present settings and the defaults
    #[arg(short, long)]
    pub yes: bool,
    /// Show what would change; write and start nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Write the coding agents' files and nothing else
    #[arg(long)]
    pub hosts_only: bool,
    #[command(flatten)]
    pub hosts: HostOptions,
    /// How tasks reach a model [default: browser]
    #[arg(long, ignore_case = true, value_parser = listed::<BackendKind>())]
    pub backend: Option<BackendKind>,
    /// Add --backend beside your default backend, not in its place
    #[arg(long, requires = "backend")]
    pub add: bool,
    /// How answers come back: the connector, ChatGPT's page, or the page when the connector fails
    #[arg(long, ignore_case = true, value_parser = listed::<ReplyMode>())]
    pub reply: Option<ReplyMode>,
    /// The tunnel that Handoff runs; `none` is your own, at --public-url
    #[arg(long, value_name = "KIND", ignore_case = true, value_parser = listed::<TunnelKind>())]
    pub tunnel: Option<TunnelKind>,
    /// The id of your OpenAI tunnel
    #[arg(long, value_name = "ID")]
    pub tunnel_id: Option<String>,
    /// The tunnel's fixed address
    #[arg(long, value_name = "URL")]
    pub public_url: Option<String>,
    /// The app's name in ChatGPT [default: Handoff]
    #[arg(long, value_name = "NAME")]
    pub app: Option<String>,
    /// The address of an OpenAI-compatible API [default: OpenRouter's]
    #[arg(long, value_name = "URL")]
    pub api_url: Option<String>,
    /// The model for tasks that name none: a name in ChatGPT's picker, or one of the API's or Codex's
    #[arg(long)]
    pub model: Option<String>,
    /// How hard ChatGPT thinks on tasks that do not say
    #[arg(long, ignore_case = true, value_parser = listed::<Effort>())]
    pub effort: Option<Effort>,
    /// The address of a ChatGPT Project, to keep Handoff's chats out of the sidebar
    #[arg(long, value_name = "URL")]
    pub chat_url: Option<String>,
    /// Never send this repository: a path, or a folder's name. Repeatable
    #[arg(long, value_name = "FOLDER")]
    pub deny: Vec<String>,
    /// Start the daemon at login
    #[arg(long)]
    pub service: bool,
    /// Do not offer the login service
    #[arg(long, conflicts_with = "service")]
    pub no_service: bool,
    /// Do not import from chatgpt-mcp
    #[arg(long)]
    pub no_import: bool,
    /// Do not send the test message
    #[arg(long)]
    pub no_test: bool,
    /// How long to wait for each thing that you do in ChatGPT
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = duration)]
    pub patience: Duration,
}

impl Options {
    /// Whether a flag is about one particular route, so that the menu of routes would be out of place.
    pub fn names_a_route(&self) -> bool {
        let texts = [
            &self.tunnel_id,
            &self.public_url,
            &self.app,
            &self.api_url,
            &self.chat_url,
            &self.model,
        ];
        self.reply.is_some()
            || self.tunnel.is_some()
            || self.effort.is_some()
            || texts.iter().any(|text| text.is_some())
    }
}
