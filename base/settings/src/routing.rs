//! What the settings say about the backend that a task goes to.

use handoff_protocol::{Effort, ModelChoice, api::SettingSource, settings::BackendKind};

use crate::{ChatSettings, Home, Kept};

/// Whoever has given one of these has chosen a backend, or means to use the default one.
const ROUTE_KEYS: [&str; 10] = [
    "chat.backend",
    "chat.app",
    "chat.reply",
    "chat.url",
    "chat.worker_url",
    "browser.endpoint",
    "browser.profile",
    "browser.port",
    "connector.public_url",
    "tunnel.kind",
];

pub fn chooses_a_route(setting: &SettingSource) -> bool {
    setting.source != "default" && ROUTE_KEYS.contains(&setting.key.as_str())
}

impl ChatSettings {
    /// Whether the user has a default backend: by a setting, or by having used the browser.
    pub fn is_set_up(&self, home: &Home) -> bool {
        !self.is_unchosen
            || home.browser_profile().exists()
            || [Kept::ChatGptVisits, Kept::Imported]
                .iter()
                .any(|kept| home.path(*kept).exists())
    }

    /// `chat.pro_backend`, if `choice` asks for what the default backend lacks.
    pub fn pro_backend_for(&self, choice: &ModelChoice) -> Option<BackendKind> {
        let usual = self.backend.capabilities();
        let needs_chatgpt = choice.deep_research
            || choice.effort == Some(Effort::Pro)
            || choice.is_pro() && !usual.own_pro_models;
        self.pro_backend.filter(|_| needs_chatgpt && !usual.chatgpt)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_default_backend_lacks_goes_elsewhere() {
        let named = |model: &str| ModelChoice {
            model: Some(model.into()),
            ..ModelChoice::default()
        };
        let pro = ModelChoice {
            effort: Some(Effort::Pro),
            ..ModelChoice::default()
        };
        let research = ModelChoice {
            deep_research: true,
            ..ModelChoice::default()
        };
        for (backend, choice, moves) in [
            (BackendKind::Codex, named("GPT-6 Pro"), true),
            (BackendKind::Codex, named("gpt-5.5"), false),
            (BackendKind::Codex, research, true),
            (BackendKind::Api, pro.clone(), true),
            (BackendKind::Api, named("google/gemini-pro"), false),
            (BackendKind::Manual, pro, false),
        ] {
            let pro_backend = Some(BackendKind::Browser);
            let chat = ChatSettings {
                backend,
                pro_backend,
                ..ChatSettings::default()
            };
            assert_eq!(
                chat.pro_backend_for(&choice).is_some(),
                moves,
                "{backend} {choice:?}"
            );
        }
    }
}
