//! What a page draws: words and straight rules, turned so that most of the text runs left to right.
//! Lengths are in points, and y grows downwards.

use std::f64::consts::FRAC_PI_2;

use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, BezPath, PathEl, PathSeg, Point, Rect, Shape, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, SoftMask, TransformExt, interpret_page,
};
use unicode_normalization::UnicodeNormalization;

use super::is_unspaced;

/// A gap of this share of the font size parts two words.
pub const WORD_GAP: f64 = 0.13;
/// The thickest shape that counts as a rule.
const MAX_RULE_WIDTH: f64 = 3.0;
/// Glyph space has this many units to the font size.
const EM: f64 = 1000.0;

#[derive(Default)]
pub struct Drawing {
    /// In the order of drawing, which is nearly always the order of reading.
    pub words: Vec<Word>,
    /// Words at an angle to the rest, such as watermarks and the labels of axes, each turned upright.
    pub slanted: Vec<Word>,
    pub rules: Vec<Rect>,
    pub has_graphics: bool,
    /// As OCR leaves on a scan.
    pub has_invisible_text: bool,
    /// How much of the page pictures cover.
    pub picture_share: f64,
}

pub struct Word {
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub baseline: f64,
    pub size: f64,
    /// Whether a space was drawn after it, however narrow.
    pub spaced: bool,
    /// A unit vector on the page.
    direction: Vec2,
}

impl Drawing {
    pub fn of<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Self {
        let (width, height) = page.render_dimensions();
        let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
        let upright = page.initial_transform(true).to_kurbo();
        let mut recorder = Recorder { drawing: Self::default(), bounds, drawn: Vec::new() };
        interpret_page(
            page,
            &mut Context::new(upright, bounds, cache, page.xref(), InterpreterSettings::default()),
            &mut recorder,
        );
        recorder.drawing.turned()
    }

    fn turned(mut self) -> Self {
        // Scans lie a little askew.
        let along = |word: &Word, direction: Vec2| word.direction.dot(direction) > 0.99;
        let amount = |&direction: &Vec2| {
            self.words.iter().filter(|word| along(word, direction)).map(|word| word.text.len()).sum::<usize>()
        };
        let main = [3.0, 2.0, 1.0, 0.0].map(|turns| Vec2::from_angle(turns * FRAC_PI_2)).into_iter().max_by_key(amount);
        let main = main.unwrap_or_default();
        (self.words, self.slanted) = self.words.into_iter().partition(|word| along(word, main));
        self.rules.iter_mut().for_each(|rule| *rule = Affine::rotate(-main.atan2()).transform_rect_bbox(*rule));
        self
    }
}

struct Recorder {
    drawing: Drawing,
    bounds: Rect,
    /// The glyphs so far, by their first character and origin.
    drawn: Vec<(char, Point)>,
}

impl Recorder {
    fn add(&mut self, text: &str, origin: Point, direction: Vec2, width: f64, size: f64) {
        let (left, baseline) = (direction.dot(origin.to_vec2()), direction.cross(origin.to_vec2()));
        let Some(first) = text.chars().find(|c| !c.is_whitespace()) else {
            self.drawing.words.last_mut().into_iter().for_each(|word| word.spaced = true);
            return;
        };
        let last = self.drawing.words.last_mut().filter(|word| {
            word.direction.dot(direction) > 0.999 && (word.baseline - baseline).abs() < 0.2 * word.size.max(size)
        });
        let advances = last.as_ref().is_some_and(|word| left > word.right - 0.3 * width);
        // Some programs make text bold by drawing it again, slightly shifted.
        let again = |&(other, at): &(char, Point)| other == first && (at - origin).hypot2() < (0.3 * width).powi(2);
        if !advances && self.drawn.iter().rev().take(300).any(again) {
            return;
        }
        self.drawn.push((first, origin));
        match last.filter(|word| !word.spaced && (-0.4 * size..WORD_GAP * size).contains(&(left - word.right))) {
            Some(word) => {
                word.text.push_str(text);
                (word.right, word.size) = (word.right.max(left + width), word.size.max(size));
            }
            None => {
                let (text, right) = (text.into(), left + width);
                self.drawing.words.push(Word { text, left, right, baseline, size, spaced: false, direction });
            }
        }
    }

    fn add_rule(&mut self, shape: Rect) {
        let (thickness, length) = (shape.size().min_side(), shape.size().max_side());
        self.drawing.rules.extend((thickness <= MAX_RULE_WIDTH && length > MAX_RULE_WIDTH).then_some(shape));
    }
}

/// Sets `text` to the characters that a glyph stands for, as someone would type them in a search.
fn read_glyph(glyph: &Glyph, text: &mut String) {
    text.clear();
    match (glyph.as_unicode(), glyph, u8::try_from(glyph.char_code())) {
        (Some(BfString::Char(character)), ..) => text.push(character),
        (Some(BfString::String(characters)), ..) => text.push_str(&characters),
        // The bitmap fonts of older TeX name no characters, and keep to ASCII.
        (None, Glyph::Type3(_), Ok(code @ b' '..=b'~')) => text.push(code.into()),
        (None, ..) => text.push(char::REPLACEMENT_CHARACTER),
    }
    // Radicals in place of Chinese characters, ligatures, and the shaped forms of Arabic letters.
    if text.contains(|c| matches!(c, '\u{2E80}'..='\u{2FDF}' | '\u{F900}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}')) {
        *text = text.nfkc().collect();
    }
    text.retain(|c| !c.is_control() || c == '\t');
}

impl Device<'_> for Recorder {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, '_>, props: DrawProps<'_>, mode: &DrawMode) {
        self.drawing.has_invisible_text |= matches!(mode, DrawMode::Invisible);
        let mut text = String::new();
        for glyph in run.glyphs() {
            let [a, b, c, d, x, y] = (props.transform * glyph.transform()).as_coeffs();
            let (across, up, origin) = (Vec2::new(a, b), Vec2::new(c, d), Point::new(x, y));
            let size = EM * across.cross(up).abs() / across.hypot();
            // Text off the page belongs to another one, as when a spread was cropped in two.
            if !size.is_normal() || !self.bounds.inflate(size, size).contains(origin) {
                continue;
            }
            read_glyph(glyph, &mut text);
            let advance = match &**glyph {
                Glyph::Outline(glyph) => glyph.advance_width(),
                Glyph::Type3(glyph) => glyph.advance_width(),
            };
            let usual = if text.starts_with(is_unspaced) { EM } else { EM / 2.0 };
            let width = advance.map_or(usual, f64::from).abs() * across.hypot();
            match run.writing_mode() {
                WritingMode::Horizontal => self.add(&text, origin, across.normalize(), width, size.max(width / 2.0)),
                WritingMode::Vertical => self.add(&text, origin, -up.normalize(), size, size),
            }
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'_>, mode: &DrawMode) {
        self.drawing.has_graphics |= path.elements().len() > 8;
        let path = props.transform * path;
        if matches!(mode, DrawMode::Fill(_)) {
            let shapes = path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_)));
            shapes.for_each(|shape| self.add_rule(shape.bounding_box()));
        } else {
            path.segments()
                .filter(|it| matches!(it, PathSeg::Line(_)))
                .for_each(|line| self.add_rule(line.bounding_box()));
        }
    }

    fn draw_image(&mut self, image: Image<'_, '_>, props: ImageDrawProps<'_>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        let covered = props.transform.transform_rect_bbox(pixels);
        self.drawing.has_graphics = true;
        self.drawing.picture_share += covered.intersect(self.bounds).area() / self.bounds.area();
        self.add_rule(covered);
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'_>>, _: BlendMode, _: bool, _: bool) {}
    fn pop_transparency_group(&mut self) {}
}
