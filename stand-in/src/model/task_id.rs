//! Finding the task's id in a message.

/// A task id as the editor serialised it, backslashes included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskId(String);

impl TaskId {
    pub fn find(message: &str) -> Option<Self> {
        const MARKERS: [&str; 3] = ["TASK_ID=", r"TASK\_ID=", r"TASK\_ID\="];
        let (_, rest) = MARKERS
            .iter()
            .find_map(|marker| message.split_once(marker))?;
        let is_in_id = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '\\';
        let id = rest.split(|c| !is_in_id(c)).next()?.trim_end_matches('\\');
        (!id.is_empty()).then(|| Self(id.into()))
    }

    pub fn as_written(&self) -> &str {
        &self.0
    }

    pub fn plain(&self) -> String {
        self.0.replace('\\', "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_is_kept_as_it_was_written() {
        for (message, expected) in [
            ("[$app](app://x) TASK_ID=ho_01AB. Go.", Some("ho_01AB")),
            (r"TASK\_ID=ho\_01AB go", Some(r"ho\_01AB")),
            (r"TASK\_ID\=ho\_01AB\. Go\.", Some(r"ho\_01AB")),
            ("TASK_ID= ho_01AB", None),
            ("no marker", None),
        ] {
            assert_eq!(
                TaskId::find(message).as_ref().map(TaskId::as_written),
                expected
            );
        }
    }
}
