//! Separates the answer from any reasoning that a server left at the start of a model's text.

/// The tags with which the model families open and close their reasoning.
const TAGS: [(&str, &str); 9] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
];

/// The text after any leading blocks of reasoning. Empty if a block is never closed.
pub fn after_blocks(mut text: &str) -> &str {
    while let Some((inside, closing)) = TAGS
        .iter()
        .find_map(|(opening, closing)| Some((text.trim_start().strip_prefix(opening)?, closing)))
    {
        let end = first_real_tag(inside, closing).or_else(|| inside.find(closing));
        text = end.map_or("", |end| inside[end + closing.len()..].trim_start());
    }
    text
}

/// Like [`after_blocks`], but also handles text with only a closing tag, as when the chat template
/// put the opening tag in the prompt.
pub fn without_thoughts(text: &str) -> &str {
    let rest = after_blocks(text);
    if rest.len() < text.len() {
        return rest;
    }
    let unopened = TAGS.iter().find_map(|(opening, closing)| {
        let end = first_real_tag(text, closing)?;
        (!text[..end].contains(opening)).then(|| &text[end + closing.len()..])
    });
    unopened.map_or(text, |rest| after_blocks(rest).trim_start())
}

/// Finds `tag`, skipping places where the text only mentions it: in code, in quotes or within a
/// sentence.
fn first_real_tag(text: &str, tag: &str) -> Option<usize> {
    let (mut start, mut in_fence) = (0, false);
    for line in text.split_inclusive('\n') {
        if let Some((before, after)) = line.split_once(tag).filter(|_| !in_fence) {
            let is_mentioned = before.matches('`').count() % 2 == 1
                || before.ends_with(['"', '\'', '“', '(']) && !after.trim().is_empty()
                || before.ends_with([' ', '\t']) && !after.trim().is_empty()
                || before.starts_with("    ") && before.trim().is_empty();
            if !is_mentioned {
                return Some(start + before.len());
            }
        }
        in_fence ^= ["```", "~~~"]
            .iter()
            .any(|fence| line.trim_start().starts_with(fence));
        start += line.len();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_cut_off_however_it_is_marked() {
        for text in [
            "Perhaps no lock.\n</think>\n\nYes.",
            "Perhaps no lock.</think>Yes.",
            "Perhaps no lock. </think>\nYes.",
            "</think>\r\n\r\nYes.",
            "Is `</think>` a tag?\n```\n</think>\n```\n</think>\nYes.",
            "\n<think>Hm.</think> Yes.",
            "<think>The \"</think>\" tag ends this.\n</think>\nYes.",
            "<think>```\nhalf a block</think>Yes.",
            "<think></think>\n<think>Again.</think>Yes.",
            "<thought>Hm.</thought>Yes.",
            "<thinking>Hm.</thinking>\nYes.",
            "[THINK]Hm.[/THINK]Yes.",
            "◁think▷Hm.◁/think▷Yes.",
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.",
        ] {
            assert_eq!(without_thoughts(text), "Yes.", "{text}");
        }
        assert_eq!(without_thoughts("<think>Perhaps no lock"), "");
    }

    #[test]
    fn an_answer_that_speaks_of_the_tags_stays_whole() {
        for answer in [
            "  Indented.",
            "Split at `</think>`.",
            "Split at the </think> tag.",
            "Call text.split(\"</think>\")[-1].",
            "It prints:\n```\nHm.\n</think>\n```\nCut that.",
            "It prints:\n\n    </think>\n\nCut that.",
            "It writes <think>Hm.</think> first.",
        ] {
            assert_eq!(without_thoughts(answer), answer);
            let reasoned = format!("Hm.\n</think>\n\n{answer}");
            assert_eq!(without_thoughts(&reasoned), answer.trim_start());
        }
    }
}
