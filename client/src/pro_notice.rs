//! Says beforehand that a canary or a job would spend Pro messages.

use handoff_protocol::{Error, ModelChoice, NewTask, settings::BackendKind};
use handoff_settings::ChatSettings;

use crate::Client;

impl Client {
    /// What to tell the user before `task` is created, if its messages would be Pro messages.
    /// `how_many` completes "This spends …". The daemon's settings count, as they may not be ours.
    pub async fn pro_notice(
        &self,
        task: &NewTask,
        how_many: &str,
    ) -> Result<Option<String>, Error> {
        self.daemon().await?;
        let Some(status) = self.status().await? else {
            return Ok(None);
        };
        let setting = |key: &str| {
            let mut settings = status.settings.settings.iter();
            let found = settings.find(|setting| setting.key == key && setting.source != "default");
            found.map(|setting| setting.value.clone())
        };
        let mut chat = ChatSettings::default();
        let backend_in = |key: &str| setting(key)?.parse::<BackendKind>().ok();
        chat.backend = backend_in("chat.backend").unwrap_or(chat.backend);
        chat.pro_backend = backend_in("chat.pro_backend");
        let backend = (task.backend.or(chat.pro_backend_for(&task.choice))).unwrap_or(chat.backend);
        if !backend.capabilities().chatgpt || backend == BackendKind::Manual {
            return Ok(None);
        }
        let mut choice = ModelChoice {
            model: task.choice.model.clone().or_else(|| setting("chat.model")),
            effort: (task.choice.effort).or_else(|| setting("chat.effort")?.parse().ok()),
            ..ModelChoice::default()
        };
        let is_open = choice.model.is_none() || choice.effort.is_none();
        if is_open && !choice.is_pro() && status.queue.blocked.is_none() {
            // What is wrong with the page is for the task to report.
            let diagnosis = self.diagnosis_of(backend).await.ok();
            let selected = diagnosis.and_then(|found| found.selected);
            let selected = selected.unwrap_or_default();
            choice.model = choice.model.or(selected.model);
            choice.effort = choice.effort.or(selected.effort);
        }
        let usage = status.queue.pro;
        Ok((choice.is_pro()).then(|| format!("This spends {how_many} ({usage}).")))
    }

    /// [`Self::pro_notice`], if `task` is a job.
    pub async fn pro_notice_for_job(&self, task: &NewTask) -> Result<Option<String>, Error> {
        let how_many = "a Pro message on each of the job's turns";
        match task.job {
            Some(_) => self.pro_notice(task, how_many).await,
            None => Ok(None),
        }
    }
}
