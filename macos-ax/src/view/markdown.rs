//! A rendered answer of the current app, turned back into Markdown.

use crate::tree::{Index, Node, Tree};

/// A longer caption is a sentence, not the name of a language.
const LONGEST_CAPTION: usize = 24;

/// Blocks so far, and the paragraph that is being gathered.
#[derive(Default)]
struct Flow {
    blocks: Vec<String>,
    line: String,
    /// Texts are escaped together, as the app splits words between them.
    plain: String,
    /// Nothing but a button has come since the last block, as before a block of code.
    after_button: bool,
    /// The last block was in a group with that button.
    captioned: bool,
}

pub fn render(tree: &Tree, blocks: &[Index]) -> String {
    gather(tree, blocks.iter().copied()).join("\n\n")
}

fn gather(tree: &Tree, nodes: impl Iterator<Item = Index>) -> Vec<String> {
    let mut flow = Flow::default();
    nodes.for_each(|index| flow.add(tree, index));
    flow.end_paragraph();
    flow.blocks
}

fn one_line(tree: &Tree, index: Index) -> String {
    gather(tree, tree.children(index))
        .join(" ")
        .replace('\n', " ")
}

fn escaped(text: &str, mut line_start: bool) -> String {
    let mut out = String::with_capacity(text.len());
    let (mut before, mut numbered) = (' ', false);
    for (offset, this) in text.char_indices() {
        let rest = &text[offset + this.len_utf8()..];
        let after = rest.chars().next().unwrap_or(' ');
        let spaced = before == ' ' && after == ' ' && !line_start;
        let special = match this {
            '`' => true,
            '\\' => after.is_ascii_punctuation() || after.is_whitespace(),
            '*' => !spaced,
            '_' => !(spaced || before.is_alphanumeric() && after.is_alphanumeric()),
            '~' => after == '~',
            ']' => matches!(after, '(' | ':'),
            '<' => after.is_ascii_alphabetic() || matches!(after, '/' | '!' | '?'),
            '&' => rest
                .trim_start_matches(|next: char| next.is_ascii_alphanumeric() || next == '#')
                .starts_with(';'),
            '>' => line_start,
            '#' | '-' | '+' | '=' => line_start && (after.is_whitespace() || after == this),
            '.' | ')' => numbered && after.is_whitespace(),
            _ => false,
        };
        if special {
            out.push('\\');
        }
        out.push(this);
        numbered = this.is_ascii_digit() && (line_start || numbered);
        line_start = this == '\n' || line_start && this == ' ';
        before = this;
    }
    out
}

/// Longer than any run of backticks in `code`.
fn ticks(code: &str, least: usize) -> String {
    let longest = code.split(|character| character != '`').map(str::len).max();
    "`".repeat(least.max(longest.unwrap_or(0) + 1))
}

fn indented(text: &str, first: &str, rest: &str) -> String {
    let prefixed = |(number, line): (usize, &str)| match (number, line) {
        (0, _) => format!("{first}{line}"),
        (_, "") => rest.trim_end().to_owned(),
        _ => format!("{rest}{line}"),
    };
    text.split('\n')
        .enumerate()
        .map(prefixed)
        .collect::<Vec<_>>()
        .join("\n")
}

fn list(tree: &Tree, index: Index) -> String {
    let item = |item: Index| {
        let marker = tree.first(tree.span(item), |node| {
            node.is("AXListMarker") || node.is("AXList")
        });
        let digits = marker.map_or("", |marker| {
            tree[marker].value.trim().trim_end_matches(['.', ')'])
        });
        let marker = digits
            .parse::<u32>()
            .map_or("- ".into(), |number| format!("{number}. "));
        let mut text = String::new();
        for block in gather(tree, std::iter::once(item)) {
            let tight = block.starts_with("- ") || block.starts_with("1. ");
            text += if text.is_empty() {
                ""
            } else if tight {
                "\n"
            } else {
                "\n\n"
            };
            text += &block;
        }
        indented(&text, &marker, &" ".repeat(marker.len()))
    };
    tree.children(index)
        .map(item)
        .collect::<Vec<_>>()
        .join("\n")
}

fn table(tree: &Tree, index: Index) -> String {
    let cells = |row: Index| -> Vec<String> {
        tree.children(row)
            .map(|cell| one_line(tree, cell).replace('|', "\\|"))
            .collect()
    };
    let mut rows: Vec<_> = tree
        .outermost(tree.span(index), |node| node.is("AXRow"))
        .into_iter()
        .map(cells)
        .collect();
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    if let Some(header) = rows.first_mut() {
        header.resize(width, String::new());
        rows.insert(1, vec!["---".into(); width]);
    }
    rows.iter()
        .map(|row| format!("| {} |", row.join(" | ")))
        .collect::<Vec<_>>()
        .join("\n")
}

impl Flow {
    fn flush(&mut self) {
        let line_start = self.line.is_empty() || self.line.ends_with('\n');
        self.line += &escaped(&std::mem::take(&mut self.plain), line_start);
    }

    fn inline(&mut self, markdown: &str) {
        self.flush();
        self.line += markdown;
        self.after_button = false;
    }

    fn end_paragraph(&mut self) {
        self.flush();
        let line = std::mem::take(&mut self.line);
        if !line.trim().is_empty() {
            self.blocks.push(line.trim().into());
        }
    }

    fn block(&mut self, block: String) {
        self.end_paragraph();
        self.blocks
            .extend(Some(block).filter(|block| !block.is_empty()));
        self.after_button = false;
    }

    /// Spaces go outside the marks, where Markdown needs them.
    fn styled(&mut self, tree: &Tree, index: Index, open: &str, close: &str) {
        let (raw, inner) = (tree.text(index), one_line(tree, index));
        let space = |spaced: bool| if spaced { " " } else { "" };
        let (before, after) = (space(raw.starts_with(' ')), space(raw.ends_with(' ')));
        if inner.is_empty() {
            self.plain += &raw;
        } else {
            self.inline(&format!("{before}{open}{inner}{close}{after}"));
        }
    }

    fn code(&mut self, tree: &Tree, index: Index) {
        let (code, next) = (&*tree.text(index), tree.span(index).end);
        // A sentence that begins with code may follow a button too, such as "Worked for 5s".
        self.after_button &= !tree
            .nodes()
            .get(next)
            .is_some_and(|node| node.is_text() && tree.parent(next) == tree.parent(index));
        if !self.after_button && !code.contains('\n') {
            let (ticks, pad) = (ticks(code, 1), if code.contains('`') { " " } else { "" });
            return self.inline(&format!("{ticks}{pad}{code}{pad}{ticks}"));
        }
        self.end_paragraph();
        let is_caption = |last: &mut String| {
            self.after_button
                && self.captioned
                && last.len() <= LONGEST_CAPTION
                && !last.contains(['`', '\n'])
                && !last.ends_with([':', '.'])
        };
        let language = self
            .blocks
            .pop_if(is_caption)
            .unwrap_or_default()
            .to_lowercase()
            .replace(' ', "");
        let (fence, code) = (ticks(code, 3), code.strip_suffix('\n').unwrap_or(code));
        self.block(format!("{fence}{language}\n{code}\n{fence}"));
    }

    /// A caption is a text just before the button that no paragraph of the answer holds.
    fn button(&mut self, tree: &Tree, index: Index) {
        self.end_paragraph();
        let code = tree.first(index..tree.all().end, |node| {
            node.subrole == "AXCodeStyleGroup" || node.is_text()
        });
        let frame = code.and_then(|code| {
            tree.ancestors(index)
                .find(|above| tree.span(*above).contains(&code))
        });
        self.captioned =
            frame.is_some_and(|frame| tree.first(frame..index, Node::is_text).is_some());
        self.after_button = true;
    }

    fn add(&mut self, tree: &Tree, index: Index) {
        let node = &tree[index];
        match (&*node.role, &*node.subrole) {
            ("AXStaticText", _) => {
                self.plain += &node.value;
                self.after_button = false;
            }
            ("AXSplitter" | "AXListMarker" | "AXColumn", _) => {}
            _ if node.has_class("sr-only") => {}
            ("AXCheckBox", _) if node.label().is_empty() => {
                self.inline(if node.number == Some(1) { "[x]" } else { "[ ]" })
            }
            // Within a sentence it is a citation, which must not end the paragraph.
            _ if node.is_control() && self.plain.len() + self.line.len() > LONGEST_CAPTION => {}
            _ if node.is_control() => self.button(tree, index),
            (_, "AXCodeStyleGroup") => self.code(tree, index),
            (_, "AXStrongStyleGroup") => self.styled(tree, index, "**", "**"),
            (_, "AXEmphasisStyleGroup") => self.styled(tree, index, "*", "*"),
            (_, "AXDeleteStyleGroup") => self.styled(tree, index, "~~", "~~"),
            ("AXLink", _) if !node.url.is_empty() => {
                let url = node
                    .url
                    .replace(' ', "%20")
                    .replace('(', "%28")
                    .replace(')', "%29");
                self.styled(tree, index, "[", &format!("]({url})"));
            }
            ("AXImage", _) if !node.label().is_empty() => {
                self.plain += &format!("[image: {}]", node.label())
            }
            ("AXHeading", _) => {
                let level = usize::try_from(node.number.unwrap_or(2).clamp(1, 6)).unwrap_or(2);
                self.block(format!("{} {}", "#".repeat(level), one_line(tree, index)));
            }
            ("AXList", _) => self.block(list(tree, index)),
            ("AXTable", _) => self.block(table(tree, index)),
            ("AXTextArea", _) => self.block(node.value.trim().into()),
            (role, subrole)
                if role == "AXLink" || role == "AXImage" || subrole.ends_with("StyleGroup") =>
            {
                tree.children(index).for_each(|child| self.add(tree, child));
            }
            _ => {
                self.end_paragraph();
                tree.children(index).for_each(|child| self.add(tree, child));
                self.end_paragraph();
            }
        }
    }
}
