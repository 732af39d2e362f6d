//! Tables without a grid: lines whose phrases stand in columns.

use super::lines::{Line, Phrase};
use super::{Block, prose};
use crate::formats::table::Table;

const MIN_ROWS: usize = 3;

pub fn find_tables(blocks: Vec<Block>) -> Vec<Block> {
    let (mut found, mut rest) = (Vec::new(), blocks.into_iter());
    while !rest.as_slice().is_empty() {
        let rows = leading_rows(rest.as_slice());
        let (count, table) = (rows.len().max(1), table(&rows));
        let taken: Vec<_> = rest.by_ref().take(count).collect();
        found.extend(table.map_or(taken, |table| vec![Block::Table(table)]));
    }
    found
}

fn has_cells(line: &Line) -> bool {
    line.phrases.len() > 1 + usize::from(prose::is_marker(&line.phrases[0].text))
}

/// Lines with cells, close below each other. A short line or two, such as a subheading, may lie between.
fn leading_rows(blocks: &[Block]) -> Vec<&Line> {
    let (mut rows, mut kept): (Vec<&Line>, _) = (Vec::new(), 0);
    for block in blocks {
        let Block::Line(line) = block else { break };
        let follows =
            rows.last().is_none_or(|above| (0.0..3.5 * line.size).contains(&(line.baseline - above.baseline)));
        let is_aside = || {
            let width = |line: &Line| line.right() - line.left();
            kept > 0 && rows.len() < kept + 2 && width(line) < 0.6 * width(rows[kept - 1])
        };
        if !follows || !has_cells(line) && !is_aside() {
            break;
        }
        rows.push(line);
        kept = if has_cells(line) { rows.len() } else { kept };
    }
    rows.truncate(kept);
    rows
}

fn table(rows: &[&Line]) -> Option<String> {
    let columns = columns(rows);
    let column_of = |phrase: &Phrase| {
        // Negative where they do not touch, so that the nearest wins.
        let overlap = |&index: &usize| phrase.right.min(columns[index].1) - phrase.left.max(columns[index].0);
        (0..columns.len()).max_by(|a, b| overlap(a).total_cmp(&overlap(b))).unwrap_or(0)
    };
    let (mut table, mut clean_rows) = (Table::default(), 0);
    for (line, row) in rows.iter().zip(0..) {
        let cells: Vec<_> = line.phrases.chunk_by(|a, b| column_of(a) == column_of(b)).collect();
        clean_rows += usize::from(cells.len() > 1 && cells.len() == line.phrases.len());
        for phrases in cells {
            let texts: Vec<_> = phrases.iter().map(|phrase| phrase.text.as_str()).collect();
            table.set(row, column_of(&phrases[0]) as u32, &texts.join(" "));
        }
    }
    (clean_rows >= MIN_ROWS).then(|| {
        let mut markdown = String::new();
        table.write(&mut markdown);
        markdown
    })
}

/// The left and right edges. The fullest rows go first, and a phrase that bridges two known columns
/// is taken to span them.
fn columns(rows: &[&Line]) -> Vec<(f64, f64)> {
    let mut rows: Vec<_> = rows.iter().filter(|line| has_cells(line)).collect();
    rows.sort_by_key(|line| std::cmp::Reverse(line.phrases.len()));
    let mut columns: Vec<(f64, f64)> = Vec::new();
    for &Phrase { left, right, .. } in rows.iter().flat_map(|line| &line.phrases) {
        let first = columns.partition_point(|column| column.1 < left);
        match &mut columns[first..] {
            [_, next, ..] if next.0 <= right => {}
            [only, ..] if only.0 <= right => *only = (only.0.min(left), only.1.max(right)),
            _ => columns.insert(first, (left, right)),
        }
    }
    columns
}
