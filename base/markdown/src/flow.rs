//! Gathers one container's content into blocks. It collapses white space as a browser does, and
//! moves it outside marks, where Markdown requires it.

use super::tree::{Block, Inline, Mark};

/// The white space between two pieces of content. Of several in a row, the widest is kept.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    #[default]
    None,
    Space,
    Newline,
    Breaks(usize),
}

#[derive(Default)]
pub struct Flow {
    blocks: Vec<Block>,
    run: Vec<Inline>,
    /// The marks around the element being read, outermost first.
    marks: Vec<Mark>,
    /// The marks that `run` has opened and not yet closed.
    open: Vec<Mark>,
    gap: Gap,
}

impl Flow {
    /// An empty flow for a container inside this one.
    pub fn nested(&self) -> Self {
        Self {
            marks: self.marks.clone(),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty() && self.run.is_empty()
    }

    /// Whether the paragraph so far has more than this many bytes of words.
    pub fn paragraph_exceeds(&self, bytes: usize) -> bool {
        let mut sum = 0;
        self.run.iter().any(|inline| {
            if let Inline::Text(text) | Inline::Code(text) = inline {
                sum += text.len();
            }
            sum > bytes
        })
    }

    /// Removes and returns the last block if it is one line of plain text for which `is_label` is
    /// true.
    pub fn take_last_text_if(&mut self, is_label: impl FnOnce(&str) -> bool) -> Option<String> {
        self.end_paragraph();
        let label = match self.blocks.last()? {
            Block::Paragraph(run) => match &run[..] {
                [Inline::Text(text)] if is_label(text) => text.clone(),
                _ => return None,
            },
            _ => return None,
        };
        self.blocks.pop();
        Some(label)
    }

    /// Applies `mark` to whatever `fill` adds. A mark nested in one of its own kind has no effect.
    pub fn marked(&mut self, mark: Mark, fill: impl FnOnce(&mut Self)) {
        let is_link = |mark: &Mark| matches!(mark, Mark::Link(_));
        if self
            .marks
            .iter()
            .any(|outer| *outer == mark || is_link(outer) && is_link(&mark))
        {
            return fill(self);
        }
        let link = is_link(&mark);
        self.marks.push(mark);
        fill(self);
        self.marks.pop();
        // Neighbouring marks merge, but two links stay two.
        if link {
            self.close_ended_marks();
        }
    }

    pub fn text(&mut self, mut text: &str) {
        let is_space = |c: char| c.is_ascii_whitespace();
        while !text.is_empty() {
            let (word, rest) = text.split_at(text.find(is_space).unwrap_or(text.len()));
            if !word.is_empty() {
                self.begin_content();
                self.push_text(word);
            }
            text = rest.trim_start_matches(is_space);
            match &rest[..rest.len() - text.len()] {
                "" => {}
                space if space.contains('\n') => self.widen(Gap::Newline),
                _ => self.widen(Gap::Space),
            }
        }
    }

    pub fn line_break(&mut self) {
        self.widen(match self.gap {
            Gap::Breaks(count) => Gap::Breaks(count + 1),
            _ => Gap::Breaks(1),
        });
    }

    pub fn inline(&mut self, inline: Inline) {
        self.begin_content();
        self.run.push(inline);
    }

    pub fn block(&mut self, block: Block) {
        self.end_paragraph();
        self.blocks.push(block);
    }

    pub fn end_paragraph(&mut self) {
        self.run
            .extend(self.open.drain(..).rev().map(Inline::Close));
        if !self.run.is_empty() {
            self.blocks
                .push(Block::Paragraph(std::mem::take(&mut self.run)));
        }
    }

    pub fn into_blocks(mut self) -> Vec<Block> {
        self.end_paragraph();
        self.blocks
    }

    /// The content as one run, for a heading or a cell, which hold no blocks.
    pub fn into_run(self) -> Vec<Inline> {
        let mut run = Vec::new();
        flatten(self.into_blocks(), &mut run);
        run
    }

    fn widen(&mut self, gap: Gap) {
        self.close_ended_marks();
        self.gap = self.gap.max(gap);
    }

    fn close_ended_marks(&mut self) {
        let kept = self
            .open
            .iter()
            .zip(&self.marks)
            .take_while(|(a, b)| a == b)
            .count();
        self.run
            .extend(self.open.drain(kept..).rev().map(Inline::Close));
    }

    fn begin_content(&mut self) {
        self.close_ended_marks();
        match std::mem::take(&mut self.gap) {
            _ if self.run.is_empty() => {}
            Gap::None => {}
            Gap::Space => self.push_text(" "),
            Gap::Newline => self.run.push(Inline::SoftBreak),
            Gap::Breaks(count) => self.run.extend((0..count).map(|_| Inline::HardBreak)),
        }
        for mark in &self.marks[self.open.len()..] {
            self.run.push(Inline::Open(mark.clone()));
            self.open.push(mark.clone());
        }
    }

    fn push_text(&mut self, text: &str) {
        match self.run.last_mut() {
            Some(Inline::Text(last)) => last.push_str(text),
            _ => self.run.push(Inline::Text(text.to_owned())),
        }
    }
}

fn flatten(blocks: Vec<Block>, run: &mut Vec<Inline>) {
    for block in blocks {
        match block {
            Block::Paragraph(content) | Block::Heading(_, content) => push_line(run, content),
            Block::Code { text, .. } => {
                for line in text.lines().filter(|line| !line.is_empty()) {
                    push_line(run, vec![Inline::Code(line.to_owned())]);
                }
            }
            Block::Maths(tex) => push_line(run, vec![Inline::Maths { tex, display: true }]),
            Block::Quote(blocks) => flatten(blocks, run),
            Block::List(list) => {
                for (index, item) in list.items.into_iter().enumerate() {
                    let marker = match (item.checked, list.start) {
                        (Some(true), _) => "[x] ".to_owned(),
                        (Some(false), _) => "[ ] ".to_owned(),
                        (None, Some(start)) => format!("{}. ", start + index),
                        (None, None) => "- ".to_owned(),
                    };
                    let mut content = Vec::new();
                    flatten(item.blocks, &mut content);
                    content.insert(0, Inline::Text(marker));
                    push_line(run, content);
                }
            }
            Block::Table(rows) => {
                rows.into_iter()
                    .flatten()
                    .for_each(|cell| push_line(run, cell.content));
            }
            Block::Source(text) => {
                for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
                    push_line(run, vec![Inline::Text(line.to_owned())]);
                }
            }
            Block::Rule => {}
        }
    }
}

fn push_line(run: &mut Vec<Inline>, line: Vec<Inline>) {
    if !run.is_empty() && !line.is_empty() {
        run.push(Inline::HardBreak);
    }
    run.extend(line);
}
