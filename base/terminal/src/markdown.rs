//! Lays Markdown out for a terminal.
//!
//! termimad wraps, styles and draws tables. Its own parser drops text, such as the stars of `a*b*c`
//! and the columns that do not fit, so pulldown-cmark finds the markup. Each line of the source is
//! shown, without only the marks that a style replaces.

use std::{collections::BTreeMap, ops::Range};

use pulldown_cmark::{Event, Options, Parser, Tag};
use termimad::{
    Alignment, CompoundStyle, FmtText, MadSkin, StyledChar,
    crossterm::style::{Attribute, Color},
    minimad::{Composite, CompositeStyle, Compound, Line, TableRow, TableRule, Text},
};

/// With [`DEEPEST_ITEM`], this leaves termimad room for the text of a list item.
const NARROWEST: usize = 24;
const DEEPEST_ITEM: u8 = 12;
/// A table with less room than this for each column is shown as it was written.
const NARROWEST_COLUMN: usize = 8;

/// How one byte of the source is shown.
#[derive(Clone, Copy, Default, PartialEq)]
struct Look {
    bold: bool,
    italic: bool,
    code: bool,
    hidden: bool,
    /// Its line is not wrapped, so that code can be copied.
    verbatim: bool,
}

struct Table {
    end: usize,
    alignments: Vec<Alignment>,
    rows: Vec<Row>,
}

struct Row {
    end: usize,
    cells: Vec<Range<usize>>,
}

struct Document<'a> {
    source: &'a str,
    looks: Vec<Look>,
    /// By where each begins.
    tables: BTreeMap<usize, Table>,
    is_styled: bool,
}

/// `source` must hold no control characters but line breaks and tabs.
pub fn render(source: &str, width: usize, is_styled: bool) -> String {
    let (document, skin) = (Document::parse(source, is_styled), skin(is_styled));
    let width = width.max(NARROWEST);
    let (mut shown, mut start) = (String::new(), 0);
    while start < source.len() {
        let mut end = line_end(source, start);
        let indent = source[start..end].len() - source[start..end].trim_start().len();
        let table = document.tables.get(&(start + indent));
        let (lines, wrap) = match table.filter(|table| table.fits(source, width)) {
            Some(table) => {
                end = line_end(source, source[..table.end].trim_end().len());
                (document.table(table), Some(width))
            }
            None if document.looks[start..end].iter().any(|look| look.verbatim) => {
                (vec![Line::Normal(document.inline(start..end))], None)
            }
            None => (vec![document.prose(start..end)], Some(width)),
        };
        shown += &FmtText::from_text(&skin, Text { lines }, wrap).to_string();
        start = end + 1;
    }
    shown
}

fn line_end(source: &str, from: usize) -> usize {
    source[from..]
        .find('\n')
        .map_or(source.len(), |length| from + length)
}

/// It has no backgrounds or greys, so it suits light and dark terminals.
fn skin(is_styled: bool) -> MadSkin {
    let mut skin = MadSkin::no_style();
    skin.bullet = StyledChar::nude('-');
    if is_styled {
        skin.bold = CompoundStyle::with_attr(Attribute::Bold);
        skin.italic = CompoundStyle::with_attr(Attribute::Italic);
        skin.inline_code = CompoundStyle::with_fg(Color::DarkCyan);
        for heading in &mut skin.headers {
            heading.add_attr(Attribute::Bold);
            heading.add_attr(Attribute::Underlined);
        }
    }
    skin
}

impl Table {
    /// Markdown ignores the cells of a row that has more than the heading, so such a table does
    /// not fit either.
    fn fits(&self, source: &str, width: usize) -> bool {
        let is_whole = |row: &Row| {
            let last = row.cells.last().map_or(row.end, |cell| cell.end);
            let rest = source.get(last..row.end).unwrap_or_default();
            rest.trim().trim_matches('|').is_empty()
        };
        self.alignments.len() * NARROWEST_COLUMN < width && self.rows.iter().all(is_whole)
    }
}

impl<'a> Document<'a> {
    fn parse(source: &'a str, is_styled: bool) -> Self {
        let mut document = Self {
            source,
            looks: vec![Look::default(); source.len()],
            tables: BTreeMap::new(),
            is_styled,
        };
        for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
            document.note(event, range);
        }
        document
    }

    fn note(&mut self, event: Event<'_>, range: Range<usize>) {
        match event {
            Event::Start(Tag::TableHead | Tag::TableRow) => {
                if let Some(table) = self.tables.values_mut().next_back() {
                    let (end, cells) = (range.end, Vec::new());
                    table.rows.push(Row { end, cells });
                }
            }
            Event::Start(Tag::TableCell) => {
                let table = self.tables.values_mut().next_back();
                if let Some(row) = table.and_then(|table| table.rows.last_mut()) {
                    row.cells.push(range);
                }
            }
            Event::Start(Tag::Table(columns)) => {
                let alignment = |column: &pulldown_cmark::Alignment| match column {
                    pulldown_cmark::Alignment::Right => Alignment::Right,
                    pulldown_cmark::Alignment::Center => Alignment::Center,
                    _ => Alignment::Left,
                };
                let table = Table {
                    end: range.end,
                    alignments: columns.iter().map(alignment).collect(),
                    rows: Vec::new(),
                };
                self.tables.insert(range.start, table);
                self.mark(range, |look| look.verbatim = true);
            }
            Event::Start(Tag::CodeBlock(_)) => {
                self.mark(range, |look| (look.code, look.verbatim) = (true, true));
            }
            Event::Rule => self.mark(range, |look| look.verbatim = true),
            Event::Code(_) => {
                let ticks = self.source[range.clone()]
                    .bytes()
                    .take_while(|byte| *byte == b'`');
                let ticks = ticks.count();
                self.style(range, ticks, |look| look.code = true);
            }
            Event::Start(Tag::Strong) if self.is_emphasis(&range) => {
                self.style(range, 2, |look| look.bold = true);
            }
            Event::Start(Tag::Emphasis) if self.is_emphasis(&range) => {
                self.style(range, 1, |look| look.italic = true);
            }
            _ => {}
        }
    }

    /// Markdown also takes `__init__.py`, `a*b*c`, `src/*/*.rs` and `*.c,*.h` for emphasis.
    fn is_emphasis(&self, range: &Range<usize>) -> bool {
        let is_in_code = |letter: char| letter.is_ascii_alphanumeric() || "/\\".contains(letter);
        let after = &self.source[range.end..];
        self.source[range.start..].starts_with('*')
            && !self.source[..range.start].ends_with(is_in_code)
            && !after.trim_start_matches(['.', '_']).starts_with(is_in_code)
    }

    fn mark(&mut self, range: Range<usize>, change: impl FnMut(&mut Look)) {
        self.looks[range].iter_mut().for_each(change);
    }

    /// Styles a span, and hides the `marks` bytes at each of its ends.
    fn style(&mut self, range: Range<usize>, marks: usize, change: impl FnMut(&mut Look)) {
        if self.is_styled {
            self.mark(range.start..range.start + marks, |look| look.hidden = true);
            self.mark(range.end - marks..range.end, |look| look.hidden = true);
            self.mark(range, change);
        }
    }

    fn inline(&self, range: Range<usize>) -> Composite<'a> {
        let (mut compounds, mut start) = (Vec::new(), range.start);
        for run in self.looks[range].chunk_by(|one, next| one == next) {
            if !run[0].hidden {
                let mut compound = Compound::raw_str(&self.source[start..start + run.len()]);
                (compound.bold, compound.italic) = (run[0].bold, run[0].italic);
                compound.code = run[0].code;
                compounds.push(compound);
            }
            start += run.len();
        }
        Composite::from(compounds)
    }

    fn prose(&self, line: Range<usize>) -> Line<'a> {
        let text = &self.source[line.clone()];
        let block = (text.trim_start_matches(' ').split_once(' ')).and_then(|(mark, rest)| {
            let indent = text.len() - rest.len() - mark.len() - 1;
            let level = u8::try_from(indent)
                .ok()
                .filter(|level| *level <= DEEPEST_ITEM)?;
            let style = match mark {
                "-" | "*" => CompositeStyle::ListItem(level),
                ">" if level == 0 => CompositeStyle::Quote,
                "#" | "##" | "###" | "####" if self.is_styled => CompositeStyle::Header(1),
                _ => {
                    let number = mark
                        .strip_suffix('.')
                        .filter(|_| !mark.starts_with(['0', '+']))?;
                    let index = number.parse::<u16>().ok()?.into();
                    CompositeStyle::OrderedListItem { level, index }
                }
            };
            Some((style, line.end - rest.len()))
        });
        let (style, start) = block.unwrap_or((CompositeStyle::Paragraph, line.start));
        let mut composite = self.inline(start..line.end);
        composite.style = style;
        Line::Normal(composite)
    }

    fn table(&self, table: &Table) -> Vec<Line<'a>> {
        let rule = || {
            Line::TableRule(TableRule {
                cells: table.alignments.clone(),
            })
        };
        let cell = |range: &Range<usize>| {
            let text = self.source.get(range.clone()).unwrap_or_default();
            match text.trim().len() {
                0 => Composite::new(),
                length => {
                    let start = range.end - text.trim_start().len();
                    self.inline(start..start + length)
                }
            }
        };
        let mut lines = vec![rule()];
        for (number, row) in (1..).zip(&table.rows) {
            let cells = row.cells.iter().map(cell).collect();
            lines.push(Line::TableRow(TableRow { cells }));
            if number == 1 || number == table.rows.len() {
                lines.push(rule());
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::render;

    #[test]
    fn marks_give_way_to_styles_only_where_styles_are_allowed() {
        let source = "## Plan\n\nA **bold** `call()`.\n";
        let styled = render(source, 80, true);
        assert!(
            styled.contains("\u{1b}[1mbold") && !styled.contains(['#', '*', '`']),
            "{styled:?}"
        );
        assert_eq!(render(source, 80, false), source);
    }

    #[test]
    fn what_only_looks_like_markup_is_kept() {
        for line in [
            "__init__.py, a*b*c, 2 * 3 * 4 and src/*/*.rs",
            r"C:\Users\me\.config, \\server\share and \(x\)",
            "Vec<String> &amp; [a link](https://example.com/a_b_c) ~~old~~",
            "*.c,*.h or {*.rs|*_test.go}",
            "| not | a table",
            "007. Bond",
        ] {
            assert_eq!(render(line, 80, true), format!("{line}\n"));
        }
    }

    #[test]
    fn prose_is_wrapped_and_code_is_not() {
        let code = format!(
            "   ```rust\n   let a = **b; // {}\n   ```\n",
            "long ".repeat(9).trim()
        );
        let shown = render(
            &format!("7. {}\n{code}", "word ".repeat(8).trim()),
            30,
            false,
        );
        let (prose, rest) = shown.split_at(shown.len() - code.len());
        assert_eq!(rest, code);
        assert!(
            prose.starts_with("7. word") && prose.lines().count() == 2,
            "{prose}"
        );
    }

    #[test]
    fn no_cell_of_a_table_is_lost_at_any_width() {
        let source = "|A|B|C|D|E|F|G|\n|-|-|-|-|-|-|-:|\n|H|I|J|K|L|日本語|M|\n|N|\n\n\
                      O|P\n-|-\nQ|R|S\n\n> |T|\n> |-|\n> |U|\n\n- |V|\n  |-|\n  |W|\n\n|X|\n|-|\n|Y|Z|";
        for width in 0..100 {
            let shown = render(source, width, false);
            let letters: String = shown
                .chars()
                .filter(|letter| letter.is_alphabetic())
                .collect();
            assert_eq!(letters.chars().count(), 29, "{shown}");
        }
        assert!(render(source, 80, false).starts_with('┌'));
    }
}
