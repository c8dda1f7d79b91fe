//! A whole task as one Markdown document, for a chat that cannot fetch it.

use handoff_protocol::{
    Attachment, Question, backend::Upload, brief::Brief, message::fenced, task_pages,
};

/// `uploads` has an entry for each file, or is empty.
pub fn compose(question: &Question, files: &[Attachment], uploads: &[Option<Upload>]) -> String {
    let context = &question.context;
    let list = |items: &Vec<String>| {
        items
            .iter()
            .map(|item| format!("- {item}"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let brief = &question.brief;
    let sections = [
        ("What a good answer holds", brief.good_answer.clone()),
        ("Objective", context.objective.clone()),
        ("Current approach", context.current_approach.clone()),
        ("Constraints", context.constraints.as_ref().map(list)),
        ("Relevant files", context.relevant_files.as_ref().map(list)),
        (
            "Guessed encodings, in which letters outside ASCII may be wrong",
            context.guessed_encodings.as_ref().map(list),
        ),
        ("Repository", repository(brief)),
        ("The project's instructions", instructions(brief)),
        ("Diff", context.git_diff.as_deref().map(fenced)),
    ];
    let mut parts = vec![question.prompt.clone()];
    parts.extend(
        sections
            .into_iter()
            .filter_map(|(heading, body)| Some(format!("## {heading}\n\n{}", body?))),
    );
    let upload = |index: usize| uploads.get(index).and_then(Option::as_ref);
    parts.extend((files.iter().enumerate()).map(|(index, file)| section(file, upload(index))));
    parts.join("\n\n")
}

fn section(file: &Attachment, upload: Option<&Upload>) -> String {
    let note = file.details.note.as_ref().map(|note| format!(" ({note})"));
    let body = match upload {
        Some(upload) => format!("Attached to this message as {}.", upload.name),
        None if file.media.is_some() && file.content.is_empty() => {
            "The user attaches this file by hand. If you do not have it, say so.".into()
        }
        None => fenced(&numbered(file)),
    };
    format!(
        "## File: {}{}\n\n{body}",
        file.relative_path,
        note.unwrap_or_default()
    )
}

fn numbered(file: &Attachment) -> String {
    match task_pages::first_line(file) {
        None => file.content.clone(),
        first => task_pages::numbered(&file.content, first),
    }
}

fn repository(brief: &Brief) -> Option<String> {
    let parts = [
        brief.repository.clone(),
        brief.branch.as_ref().map(|name| format!("branch {name}")),
        brief.commit.as_ref().map(|id| format!("commit {id}")),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn instructions(brief: &Brief) -> Option<String> {
    let file = brief.project_instructions.as_ref()?;
    let extent = if file.truncated {
        "The start of"
    } else {
        "From"
    };
    Some(format!("{extent} {}:\n\n{}", file.path, fenced(&file.text)))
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
            ..Question::default()
        };
        let file = Attachment {
            relative_path: "a.md".into(),
            size: 0,
            sha256: String::new(),
            content: "```\nx\n```".into(),
            ..Attachment::default()
        };
        assert_eq!(
            compose(&question, &[file], &[]),
            "Why?\n\n## Constraints\n\n- small\n\n## File: a.md\n\n````\n1\t```\n2\tx\n3\t```\n````"
        );
    }
}
