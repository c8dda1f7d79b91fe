//! Text in aligned columns.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Each row takes one line, even if a cell has line breaks. The last column is not padded.
pub fn table<Row: AsRef<[String]>>(rows: &[Row]) -> String {
    let on_one_line = |cell: &String| cell.replace(['\n', '\r', '\t'], " ");
    let rows: Vec<Vec<String>> = (rows.iter())
        .map(|row| row.as_ref().iter().map(on_one_line).collect())
        .collect();
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| Some(row.get(column)?.width()))
            .max()
    };
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(&widths) {
            line += cell;
            line += &" ".repeat(width - cell.width() + 2);
        }
        line.trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The start of `text` that fits in `columns`, with an ellipsis if there is more.
pub fn clipped(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.into();
    }
    let mut used = 0;
    let fitting = text.chars().take_while(|character| {
        used += character.width().unwrap_or(1);
        used < columns
    });
    fitting.chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn columns_line_up_after_wide_and_combining_characters() {
        let rows =
            [["日本", "a"], ["e\u{301}", "b"], ["x\ny", "c"]].map(|row| row.map(String::from));
        assert_eq!(super::table(&rows), "日本  a\ne\u{301}     b\nx y   c");
    }
}
