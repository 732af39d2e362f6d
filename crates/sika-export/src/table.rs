//! Tables, and how their columns share a width.

use crate::document::{Text, ems, plain, unbreakable};

pub struct Table {
    pub columns: Vec<Align>,
    /// The first is the header. Each has a cell for every column.
    pub rows: Vec<Vec<Text>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Align {
    Left,
    Centre,
    Right,
}

impl Table {
    /// A column of figures that states no alignment goes to the right, so that its digits line up.
    pub fn new(stated: &[Option<Align>], mut rows: Vec<Vec<Text>>) -> Self {
        rows.iter_mut().for_each(|row| row.resize(stated.len(), Text::new()));
        let usual = |column: usize| {
            let cells: Vec<String> = rows.iter().skip(1).map(|row| plain(&row[column])).collect();
            let is_figure = |cell: &String| cell.chars().all(|c| c.is_ascii_digit() || " .,+-−–—%$€£¥×()".contains(c));
            let has_digits = cells.iter().any(|cell| cell.contains(|c: char| c.is_ascii_digit()));
            if column > 0 && has_digits && cells.iter().all(is_figure) { Align::Right } else { Align::Left }
        };
        Self {
            columns: stated.iter().enumerate().map(|(at, align)| align.unwrap_or_else(|| usual(at))).collect(),
            rows,
        }
    }

    /// Widths that add up to `total`, all in ems. No word is broken unless the longest words cannot stand side by side.
    pub fn widths(&self, total: f32) -> Vec<f32> {
        let mut needs: Vec<(f32, f32)> = (0..self.columns.len()).map(|column| self.needs(column)).collect();
        // With room to spare, labels stay on one line and only prose wraps.
        let unwrapped = |&(min, max): &(f32, f32)| max.min(12.0).max(min);
        if needs.iter().map(unwrapped).sum::<f32>() <= total {
            needs.iter_mut().for_each(|need| need.0 = unwrapped(need));
        }
        let (least, most) = needs.iter().fold((0.0, 0.0), |sum, need| (sum.0 + need.0, sum.1 + need.1));
        let width = |&(min, max): &(f32, f32)| {
            if most <= total {
                max * total / most
            } else if least >= total {
                min * total / least
            } else {
                min + (max - min) * (total - least) / (most - least)
            }
        };
        needs.iter().map(width).collect()
    }

    /// How much the type must shrink, within reason, for the table to fit `total` ems.
    pub fn shrink(&self, total: f32) -> f32 {
        (total / (0..self.columns.len()).map(|column| self.needs(column).0).sum::<f32>()).clamp(0.65, 1.0)
    }

    /// The least that a column can do with, and what it takes for no cell to wrap.
    fn needs(&self, column: usize) -> (f32, f32) {
        const PADDING: f32 = 1.7;
        const SHORT: f32 = 6.0;
        const LONGEST_WORD: f32 = 14.0;
        let (mut word, mut line) = (1.0_f32, 1.0_f32);
        for cell in self.rows.iter().map(|row| plain(&row[column])) {
            word = unbreakable(&cell).map(ems).fold(word, f32::max);
            line = cell.lines().map(ems).fold(line, f32::max);
        }
        (word.max(line.min(SHORT)).min(LONGEST_WORD) + PADDING, line.min(60.0) + PADDING)
    }
}
