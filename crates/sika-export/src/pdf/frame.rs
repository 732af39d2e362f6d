//! The box that letters, formulas, lines and pages are all made of. Lengths are points.

use std::rc::Rc;

use crate::theme::Colour;

/// Its origin is the left end of its baseline, and y grows downwards.
#[derive(Clone, Default)]
pub struct Frame {
    pub width: f32,
    pub ascent: f32,
    pub descent: f32,
    pub marks: Vec<(f32, f32, Mark)>,
}

/// A glyph stands on its point. The others hang from theirs.
#[derive(Clone)]
pub enum Mark {
    Glyph(u16, Pen),
    Fill { width: f32, height: f32, colour: Colour },
    Picture { width: f32, height: f32, index: usize },
    Link { width: f32, height: f32, to: Target },
    Anchor(Anchor),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Pen {
    pub font: usize,
    pub size: f32,
    pub colour: Colour,
    /// For bold in a font that has none.
    pub thickened: bool,
}

#[derive(Clone)]
pub enum Target {
    Web(Rc<str>),
    Here(Anchor),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Anchor {
    Heading(usize),
    Reference(usize),
}

impl Frame {
    pub fn height(&self) -> f32 {
        self.ascent + self.descent
    }

    /// Grows to hold the other, whose origin goes to the point.
    pub fn put(&mut self, x: f32, y: f32, other: Frame) {
        self.width = self.width.max(x + other.width);
        self.ascent = self.ascent.max(other.ascent - y);
        self.descent = self.descent.max(other.descent + y);
        self.marks.extend(other.marks.into_iter().map(|(own_x, own_y, mark)| (x + own_x, y + own_y, mark)));
    }

    pub fn append(&mut self, other: Frame) {
        self.put(self.width, 0.0, other);
    }

    pub fn shifted(self, x: f32, y: f32) -> Frame {
        let mut outer = Frame::default();
        outer.put(x, y, self);
        outer
    }

    pub fn centred(self, width: f32) -> Frame {
        let x = (width - self.width) / 2.0;
        Frame { width, ..self.shifted(x, 0.0) }
    }

    /// Behind all that is there.
    pub fn fill(&mut self, x: f32, y: f32, width: f32, height: f32, colour: Colour) {
        self.marks.insert(0, (x, y, Mark::Fill { width, height, colour }));
    }

    pub fn link(&mut self, to: Target) {
        self.marks.push((0.0, -self.ascent, Mark::Link { width: self.width, height: self.height(), to }));
    }

    pub fn anchor(&mut self, anchor: Anchor) {
        self.marks.push((0.0, -self.ascent, Mark::Anchor(anchor)));
    }
}
