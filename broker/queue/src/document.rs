//! A whole task as one Markdown document, for a chat that cannot fetch it.

use handoff_protocol::{Attachment, Question, message::fenced};

pub fn compose(question: &Question, files: &[Attachment]) -> String {
    let context = &question.context;
    let list = |items: &Vec<String>| {
        items
            .iter()
            .map(|item| format!("- {item}"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let sections = [
        ("Objective", context.objective.clone()),
        ("Current approach", context.current_approach.clone()),
        ("Constraints", context.constraints.as_ref().map(list)),
        ("Relevant files", context.relevant_files.as_ref().map(list)),
        (
            "Guessed encodings, in which letters outside ASCII may be wrong",
            context.guessed_encodings.as_ref().map(list),
        ),
        ("Diff", context.git_diff.as_deref().map(fenced)),
    ];
    let mut parts = vec![question.prompt.clone()];
    parts.extend(
        sections
            .into_iter()
            .filter_map(|(heading, body)| Some(format!("## {heading}\n\n{}", body?))),
    );
    parts.extend(files.iter().map(|file| {
        format!(
            "## File: {}\n\n{}",
            file.relative_path,
            fenced(&file.content)
        )
    }));
    parts.join("\n\n")
}

#[cfg(test)]
mod tests {
    use handoff_protocol::TaskContext;

    use super::*;

    #[test]
    fn a_file_that_holds_a_fence_stays_inside_its_own() {
        let context = TaskContext {
            constraints: Some(vec!["small".into()]),
            ..TaskContext::default()
        };
        let question = Question {
            prompt: "Why?".into(),
            context,
            files: Vec::new(),
        };
        let file = Attachment {
            relative_path: "a.md".into(),
            size: 0,
            sha256: String::new(),
            content: "```\nx\n```".into(),
            ..Attachment::default()
        };
        assert_eq!(
            compose(&question, &[file]),
            "Why?\n\n## Constraints\n\n- small\n\n## File: a.md\n\n````\n```\nx\n```\n````"
        );
    }
}
