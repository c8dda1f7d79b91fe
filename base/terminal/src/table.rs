//! Text in aligned columns.

/// One line per row, whatever its cells hold. The last column is not padded.
pub fn table<Row: AsRef<[String]>>(rows: &[Row]) -> String {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.as_ref().get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let columns = rows.iter().map(|row| row.as_ref().len()).max();
    let widths: Vec<usize> = (0..columns.unwrap_or(0)).map(width).collect();
    let line = |row: &Row| {
        let mut line = String::new();
        for (cell, width) in row.as_ref().iter().zip(&widths) {
            line += &cell.replace(['\n', '\r', '\t'], " ");
            line += &" ".repeat(width - cell.chars().count() + 2);
        }
        line.trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
