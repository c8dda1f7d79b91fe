//! A reply as the current app renders it, from a small part of Markdown.

use super::screen::{El, button, group, text};

fn styled(subrole: &str, words: &str) -> El {
    group([text(words)]).with("AXSubrole", subrole)
}

fn inline(line: &str) -> Vec<El> {
    let mut parts = Vec::new();
    for (position, piece) in line.split('`').enumerate() {
        if position % 2 == 1 {
            parts.push(styled("AXCodeStyleGroup", piece));
            continue;
        }
        for (position, piece) in piece
            .split("**")
            .enumerate()
            .filter(|(_, piece)| !piece.is_empty())
        {
            let link = piece
                .strip_prefix('[')
                .and_then(|link| link.strip_suffix(')')?.split_once("]("));
            parts.push(match link {
                _ if position % 2 == 1 => styled("AXStrongStyleGroup", piece),
                Some((words, url)) => El::new("AXLink").with("AXURL", url).of([text(words)]),
                None => text(piece),
            });
        }
    }
    parts
}

fn list(source: &str) -> El {
    let item = |item: &str| {
        let (first, nested) = item.split_once('\n').unwrap_or((item, ""));
        let (marker, words) = first.split_once(' ').unwrap_or_default();
        let marker =
            El::new("AXListMarker").with("AXValue", &format!("{} ", marker.replace('-', "•")));
        let nested: Vec<_> = nested.lines().map(str::trim_start).collect();
        group([marker])
            .of(inline(words))
            .of((!nested.is_empty()).then(|| list(&nested.join("\n"))))
    };
    let lines: Vec<_> = source.lines().collect();
    El::new("AXList").of(lines
        .chunk_by(|_, next| next.starts_with(' '))
        .map(|lines| item(&lines.join("\n"))))
}

fn table(source: &str) -> El {
    let cells = |row: &str| -> Vec<El> {
        row.trim_matches('|')
            .split('|')
            .map(|cell| El::new("AXCell").of(inline(cell.trim())))
            .collect()
    };
    let rows = || source.lines().filter(|row| !row.contains("---"));
    let column = El::new("AXColumn").of(rows().flat_map(|row| cells(row).into_iter().next()));
    El::new("AXTable")
        .of(rows().map(|row| El::new("AXRow").of(cells(row))))
        .of([column])
}

fn code(source: &str, copy: &str) -> El {
    let (language, code) = source.split_once('\n').unwrap_or_default();
    let caption = group((!language.is_empty()).then(|| text(language)))
        .of([group([button(copy)]).class("contents")]);
    let lines = code
        .lines()
        .flat_map(|line| [text("\n"), text(line)])
        .skip(1);
    group([caption, group(lines).with("AXSubrole", "AXCodeStyleGroup")])
}

fn block(source: &str) -> El {
    let (first, rest) = source.split_once(' ').unwrap_or((source, ""));
    match first {
        "#" | "##" | "###" | "####" => El::new("AXHeading")
            .number("AXValue", first.len() as i64)
            .of(inline(rest)),
        "-" | "1." => list(source),
        "|" => table(source),
        // Do not split a huge paragraph into styled pieces, which would only slow the test.
        _ if source.len() > 100_000 => group([text(source)]),
        _ => group(inline(source)),
    }
}

pub fn blocks(markdown: &str, copy: &str) -> Vec<El> {
    let mut blocks = Vec::new();
    for (position, part) in markdown.split("```").enumerate() {
        if position % 2 == 1 {
            blocks.push(code(part, copy));
        } else {
            blocks.extend(
                part.split("\n\n")
                    .map(str::trim)
                    .filter(|source| !source.is_empty())
                    .map(block),
            );
        }
    }
    blocks
}
