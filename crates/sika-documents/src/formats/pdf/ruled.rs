//! Tables that have rules between their rows and columns.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use hayro_interpret::kurbo::Rect;

use super::drawing::{Drawing, Word};
use super::lines::{Line, lines};
use super::{Block, continue_text};
use crate::formats::table::Table;

/// Rules this close, in points, are one rule, or meet.
const SNAP: f64 = 3.0;
/// With more rules than this in one direction, a page holds a map or a chart.
const MAX_RULES: usize = 1000;
/// With more lines than this in one cell, the rules frame a page and not a table.
const MAX_CELL_LINES: usize = 30;

/// Lies at `at` on one axis, and runs along the other.
#[derive(Clone, Copy)]
struct Rule {
    at: f64,
    from: f64,
    to: f64,
}

impl Rule {
    fn reaches(&self, position: f64) -> bool {
        (self.from - SNAP..=self.to + SNAP).contains(&position)
    }
}

/// Rules that are connected with each other, and the edges of the rows and columns that they make.
struct Grid {
    across: Vec<Rule>,
    down: Vec<Rule>,
    rows: Vec<f64>,
    columns: Vec<f64>,
}

enum Piece {
    Loose(Vec<Word>),
    Grid(usize),
}

/// The page's tables and lines. A table comes where its first word was drawn.
pub fn blocks(Drawing { words, rules, .. }: Drawing) -> Vec<Block> {
    let mut grids = grids(&rules);
    grids.retain(|grid| grid.is_table(&words));
    let mut pieces = Vec::new();
    let mut cells: Vec<BTreeMap<_, Vec<Word>>> = grids.iter().map(|_| BTreeMap::new()).collect();
    for word in words {
        match (
            grids.iter().enumerate().find_map(|(index, grid)| Some((index, grid.cell_of(&word)?))),
            pieces.last_mut(),
        ) {
            (Some((index, cell)), _) => {
                pieces.extend(cells[index].is_empty().then_some(Piece::Grid(index)));
                cells[index].entry(cell).or_default().push(word);
            }
            (None, Some(Piece::Loose(loose))) => loose.push(word),
            (None, _) => pieces.push(Piece::Loose(vec![word])),
        }
    }
    let blocks = pieces.into_iter().flat_map(|piece| match piece {
        Piece::Loose(loose) => lines(loose).into_iter().map(Block::Line).collect(),
        Piece::Grid(index) => vec![Block::Table(table(std::mem::take(&mut cells[index])))],
    });
    blocks.collect()
}

fn grids(shapes: &[Rect]) -> Vec<Grid> {
    let (wide, tall): (Vec<Rect>, Vec<Rect>) = shapes.iter().partition(|shape| shape.width() > shape.height());
    let mut across = joined(wide.iter().map(|it| Rule { at: it.center().y, from: it.x0, to: it.x1 }).collect());
    let mut down = joined(tall.iter().map(|it| Rule { at: it.center().x, from: it.y0, to: it.y1 }).collect());
    let meet = |a: &Rule, b: &Rule| a.reaches(b.at) && b.reaches(a.at);
    let mut grids = Vec::new();
    while let Some(first) = across.pop().filter(|_| across.len().max(down.len()) < MAX_RULES) {
        let (mut own_across, mut own_down, mut visited) = (vec![first], Vec::new(), 0);
        while let Some(&rule) = own_across.get(visited) {
            for met in down.extract_if(.., |other| meet(&rule, other)) {
                own_across.extend(across.extract_if(.., |other| meet(&met, other)));
                own_down.push(met);
            }
            visited += 1;
        }
        let (rows, columns) = (edges(&own_across, &own_down), edges(&own_down, &own_across));
        grids.extend((rows.len() > 2 && columns.len() > 2).then_some(Grid {
            across: own_across,
            down: own_down,
            rows,
            columns,
        }));
    }
    grids
}

/// Joins the pieces that lie on one line and touch.
fn joined(mut rules: Vec<Rule>) -> Vec<Rule> {
    rules.sort_by(|a, b| a.at.total_cmp(&b.at));
    for level in rules.chunk_by_mut(|a, b| b.at - a.at < SNAP / 2.0) {
        let at = level[0].at;
        level.iter_mut().for_each(|rule| rule.at = at);
        level.sort_by(|a, b| a.from.total_cmp(&b.from));
    }
    rules.dedup_by(|next, kept| {
        let touches = next.at == kept.at && kept.reaches(next.from);
        kept.to = if touches { kept.to.max(next.to) } else { kept.to };
        touches
    });
    rules
}

/// Where the `parallel` rules lie. The ends of the `crossing` ones close a table that has open sides.
fn edges(parallel: &[Rule], crossing: &[Rule]) -> Vec<f64> {
    let ends = [crossing.iter().map(|it| it.from).reduce(f64::min), crossing.iter().map(|it| it.to).reduce(f64::max)];
    let mut edges: Vec<_> = parallel.iter().map(|rule| rule.at).chain(ends.into_iter().flatten()).collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup_by(|next, kept| *next - *kept < SNAP);
    edges
}

impl Grid {
    /// The row and column. A merged cell goes by its upper left corner.
    fn cell_of(&self, word: &Word) -> Option<(usize, usize)> {
        let (x, y) = ((word.left + word.right) / 2.0, word.baseline - 0.3 * word.size);
        let band = |edges: &[f64], at| {
            Some(edges.partition_point(|&edge| edge < at)).filter(|it| (1..edges.len()).contains(it))
        };
        let (row, column) = (band(&self.rows, y)?, band(&self.columns, x)?);
        let start = |rules: &[Rule], edges: &[f64], band: usize, at| {
            let is_ruled =
                |&index: &usize| rules.iter().any(|it| (it.at - edges[index]).abs() < SNAP && it.reaches(at));
            (0..band).rfind(is_ruled).unwrap_or(0)
        };
        Some((start(&self.across, &self.rows, row, x), start(&self.down, &self.columns, column, y)))
    }

    /// Whether the words fill it as they do a table, and not as the labels of a chart or a framed page.
    fn is_table(&self, words: &[Word]) -> bool {
        let mut heights: BTreeMap<_, BTreeSet<i64>> = BTreeMap::new();
        for (cell, word) in words.iter().filter_map(|word| Some((self.cell_of(word)?, word))) {
            heights.entry(cell).or_default().insert((word.baseline / SNAP) as i64);
        }
        let cells: Vec<_> = heights.keys().collect();
        let rows: Vec<_> = cells.chunk_by(|a, b| a.0 == b.0).collect();
        let fullest = heights.values().map(BTreeSet::len).max().unwrap_or(0);
        let split_rows = rows.iter().filter(|row| row.len() > 1).count();
        rows.len() > 1
            && (split_rows > 1 || split_rows == 1 && fullest < 4)
            && (fullest <= MAX_CELL_LINES || cells.len() > 5)
    }
}

fn table(cells: BTreeMap<(usize, usize), Vec<Word>>) -> String {
    let mut bands: BTreeMap<usize, Vec<(usize, Line)>> = BTreeMap::new();
    for ((row, column), words) in cells {
        bands.entry(row).or_default().extend(unwrap_number(lines(words)).into_iter().map(|line| (column, line)));
    }
    let mut texts: BTreeMap<(usize, usize), String> = BTreeMap::new();
    let mut first_row = 0;
    for (index, band) in bands.values().enumerate() {
        let starts = if index == 1 && bands.len() <= 3 { level_rows(band) } else { None };
        let starts = starts.unwrap_or_else(|| number_rows(band));
        for (column, line) in band {
            let row = starts.partition_point(|&start| start < line.baseline + 0.5 * line.size).saturating_sub(1);
            continue_text(texts.entry((first_row + row, *column)).or_default(), &line.text());
        }
        first_row += starts.len().max(1);
    }
    let (mut table, mut markdown) = (Table::default(), String::new());
    texts.iter().for_each(|(&(row, column), text)| table.set(row as u32, column as u32, text));
    table.write(&mut markdown);
    markdown
}

/// A narrow cell breaks even an amount such as `1,234,567.89`, and the pieces must not pass for numbers.
fn unwrap_number(mut lines: Vec<Line>) -> Vec<Line> {
    let joined: String = lines.iter().map(Line::text).collect();
    let (whole, cents) = joined.split_once('.').unwrap_or((&joined, "00"));
    let digits = |text: &str, count: RangeInclusive<usize>| {
        count.contains(&text.len()) && text.bytes().all(|it| it.is_ascii_digit())
    };
    let is_amount = whole.trim_start_matches('-').split_once(',').is_some_and(|(first, rest)| {
        digits(first, 1..=3) && rest.split(',').all(|group| digits(group, 3..=3)) && digits(cents, 2..=2)
    });
    if is_amount {
        lines.truncate(1);
        lines[0].phrases.truncate(1);
        lines[0].phrases[0].text = joined;
    }
    lines
}

/// Where the whole body of a table lies between two rules, lines that stand level in every column are its rows.
fn level_rows(band: &[(usize, Line)]) -> Option<Vec<f64>> {
    let cells: Vec<_> = band.chunk_by(|a, b| a.0 == b.0).collect();
    let is_level = |cell: &&[(usize, Line)]| {
        cell.len() == cells[0].len() && cell.iter().zip(cells[0]).all(|(a, b)| a.1.is_level_with(&b.1))
    };
    let mut starts: Vec<_> = cells[0].iter().map(|(_, line)| line.baseline).collect();
    starts.sort_by(f64::total_cmp);
    (cells.len() > 1 && starts.len() > 2 && cells.iter().all(is_level)).then_some(starts)
}

/// Statements often have no rules between their rows. Cells that hold several numbers, one below
/// the other, show that there are rows; each line with a number then starts one.
fn number_rows(band: &[(usize, Line)]) -> Vec<f64> {
    let is_number = |text: &str| text.contains(|c: char| c.is_ascii_digit()) && !text.contains(char::is_alphabetic);
    let numbers = || band.iter().filter(|(_, line)| line.phrases.iter().all(|phrase| is_number(&phrase.text)));
    let stacked = numbers().zip(numbers().skip(1)).filter(|(a, b)| a.0 == b.0).count();
    let mut starts: Vec<_> = numbers().map(|(_, line)| line.baseline).filter(|_| stacked > 1).collect();
    starts.sort_by(f64::total_cmp);
    starts.dedup_by(|next, kept| *next - *kept < SNAP);
    starts
}
