//! Cuts a column of rows into A4 pages.

use std::rc::Rc;

use super::frame::Frame;

pub const PAPER: (f32, f32) = (595.28, 841.89);
pub const LEFT: f32 = 74.0;
pub const TOP: f32 = 72.0;
pub const WIDTH: f32 = PAPER.0 - 2.0 * LEFT;
pub const HEIGHT: f32 = PAPER.1 - TOP - 80.0;

pub struct Row {
    pub frame: Frame,
    pub x: f32,
    /// Above it, unless it opens a page.
    pub gap: f32,
    pub keeps_next: bool,
    /// Repeated if it opens a page.
    pub header: Option<Rc<Frame>>,
}

/// A page's origin is the top left corner of its text.
pub fn paginate(rows: Vec<Row>) -> Vec<Frame> {
    let (mut pages, mut page) = (Vec::new(), Frame::default());
    // For each row, the height from it to the next place where a page may end.
    let mut kept = vec![0.0; rows.len() + 1];
    for (at, row) in rows.iter().enumerate().rev() {
        kept[at] = row.gap + row.frame.height() + if row.keeps_next { kept[at + 1] } else { 0.0 };
    }
    let mut is_kept = false;
    for (row, together) in rows.into_iter().zip(kept) {
        // Keeping more together than this would leave a hole worse than the break.
        let needed = if is_kept || together > HEIGHT * 0.7 { row.gap + row.frame.height() } else { together };
        if page.descent > 0.0 && page.descent + needed > HEIGHT {
            pages.push(std::mem::take(&mut page));
            row.header.iter().for_each(|header| page.put(row.x, 0.0, Frame::clone(header)));
        }
        let gap = if page.descent > 0.0 { row.gap } else { 0.0 };
        is_kept = row.keeps_next;
        page.put(row.x, page.descent + gap + row.frame.ascent, row.frame);
    }
    pages.push(page);
    pages
}
