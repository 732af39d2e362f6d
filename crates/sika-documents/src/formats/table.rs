//! Writes cells as a Markdown table, for spreadsheets, CSV and HTML alike.
//!
//! Empty rows and columns are left out, so cost follows the cells that are filled, and a file with
//! stray blanks reads the same as a clean one.

use std::collections::BTreeSet;
use std::ops::Range;

#[derive(Default)]
pub struct Table {
    /// The text of all cells, ready to be written.
    text: String,
    cells: Vec<Cell>,
}

struct Cell {
    row: u32,
    column: u32,
    text: Range<usize>,
}

impl Table {
    /// Cells may come in any order. Of two at one position, the first stays.
    pub fn set(&mut self, row: u32, column: u32, text: &str) {
        let (start, text) = (self.text.len(), text.trim());
        if text.bytes().any(|byte| byte == b'|' || byte < b' ') {
            let lines: Vec<_> = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty()).collect();
            self.text.push_str(&lines.join("<br>").replace('|', "\\|").replace(char::is_control, " "));
        } else {
            self.text.push_str(text);
        }
        if !text.is_empty() {
            self.cells.push(Cell { row, column, text: start..self.text.len() });
        }
    }

    /// The titles above the table as paragraphs, then the table, with its first row as the header.
    pub fn write(mut self, out: &mut String) {
        self.cells.sort_by_key(|cell| (cell.row, cell.column));
        self.cells.dedup_by_key(|cell| (cell.row, cell.column));
        let rows: Vec<&[Cell]> = self.cells.chunk_by(|a, b| a.row == b.row).collect();
        let (titles, rows) = rows.split_at(title_rows(&rows, &self.text));
        for title in titles {
            let parts: Vec<_> = title.iter().map(|cell| &self.text[cell.text.clone()]).collect();
            // A comment line or a fence above the data must not pass for Markdown.
            out.extend([if parts[0].starts_with(['#', '`']) { "\\" } else { "" }, &parts.join(" "), "\n\n"]);
        }
        let columns = filled_columns(rows);
        for (index, row) in rows.iter().enumerate() {
            let mut cells = row.iter().peekable();
            for &column in &columns {
                let text = cells.next_if(|cell| cell.column == column).map_or("", |cell| &self.text[cell.text.clone()]);
                out.extend(["| ", text, " "]);
            }
            out.push_str("|\n");
            if index == 0 {
                out.extend([&"| --- ".repeat(columns.len()), "|\n"]);
            }
        }
        out.extend((!rows.is_empty()).then_some('\n'));
    }
}

fn filled_columns(rows: &[&[Cell]]) -> Vec<u32> {
    let (mut columns, mut previous): (_, &[Cell]) = (BTreeSet::new(), &[]);
    for &row in rows {
        // Most rows are shaped like the one before.
        if !row.iter().map(|cell| cell.column).eq(previous.iter().map(|cell| cell.column)) {
            columns.extend(row.iter().map(|cell| cell.column));
        }
        previous = row;
    }
    columns.into_iter().collect()
}

/// How many rows stand above the header: lone cells, and sparse rows that hold a label such as
/// `Unit:` or that a blank row sets apart.
fn title_rows(rows: &[&[Cell]], text: &str) -> usize {
    const MAX_TITLES: usize = 10;
    let Some(widest) = rows.iter().take(100).max_by_key(|row| row.len()).filter(|row| row.len() > 1) else { return 0 };
    let is_label = |cell: &Cell| text[cell.text.clone()].ends_with(':') || text[cell.text.clone()].contains('：');
    let is_title = |pair: &&[&[Cell]]| match pair[0] {
        // Over two columns, this is a header whose corner is blank.
        [lone] => widest.len() > 2 || lone.column != widest[1].column,
        row => row.len() * 2 <= widest.len() && (pair[1][0].row > row[0].row + 1 || is_label(&row[0])),
    };
    Some(rows.windows(2).take_while(is_title).count()).filter(|&count| count <= MAX_TITLES).unwrap_or(0)
}
