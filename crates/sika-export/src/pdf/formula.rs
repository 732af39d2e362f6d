//! Sets formulas much as TeX does. The constants are ems.

use pulldown_latex::event::Font;
use rustybuzz::ttf_parser::GlyphId;

use super::fonts::{Cut, Fonts};
use super::frame::{Frame, Mark, Pen};
use super::lines::Look;
use crate::math::{Accent, Columns, Math, Role, styled};

/// The height of a minus sign, on which fractions and brackets centre.
const AXIS: f32 = 0.25;
const RULE: f32 = 0.045;

/// A formula that is too wide is set smaller.
pub fn set(fonts: &mut Fonts, math: &Math, look: Look, display: bool, width: f32) -> Frame {
    let at = |fonts: &mut Fonts, size| Setter { fonts, look }.set(math, Level { size, display, depth: 0 });
    let frame = at(fonts, look.size);
    if frame.width > width { at(fonts, look.size * width / frame.width * 0.999) } else { frame }
}

#[derive(Clone, Copy)]
struct Level {
    size: f32,
    display: bool,
    /// How many scripts deep.
    depth: usize,
}

impl Level {
    fn script(self) -> Self {
        Self { size: self.size * [0.72, 0.8, 1.0][self.depth.min(2)], display: false, depth: self.depth + 1 }
    }

    fn within(self) -> Self {
        Self { display: false, ..self }
    }
}

struct Setter<'a> {
    fonts: &'a mut Fonts,
    look: Look,
}

impl Setter<'_> {
    fn set(&mut self, math: &Math, level: Level) -> Frame {
        let em = level.size;
        match math {
            Math::Symbol(text, Role::Text) => {
                self.fonts.letters(text, Cut::Regular, Look { size: em, ..self.look }, false)
            }
            Math::Symbol(text, Role::Large) => {
                let height = if level.display { 1.3 * em } else { 0.0 };
                on_axis(self.stretched(text.chars().next().unwrap_or(' '), height, em, true), em)
            }
            Math::Symbol(text, role) => {
                let mut frame = Frame::default();
                for c in text.chars() {
                    let c = if *role == Role::Variable { styled(c, Font::Italic) } else { c };
                    frame.append(self.stretched(c, 0.0, em, true));
                }
                frame
            }
            Math::Space(width) => Frame { width: width * em, ..Frame::default() },
            Math::Row(parts) => self.row(parts, level, None),
            Math::Fraction { top, bottom, bar } => self.fraction(top, bottom, *bar, level),
            Math::Root { body, index } => self.root(body, index.as_deref(), level),
            Math::Scripts { base, below, above, stacked } => {
                let [below, above] =
                    [below, above].map(|part| part.as_ref().map(|part| self.set(part, level.script())));
                let leans = matches!(&**base, Math::Symbol(text, _) if "∫∬∭∮".contains(text.as_str()));
                let base = self.set(base, level);
                if *stacked { stack(base, below, above, em) } else { beside(base, below, above, leans, em) }
            }
            Math::Accent(base, accent) => self.accent(base, accent, level),
            Math::Fenced(open, body, close) => {
                let body = self.set(body, level);
                let height = 1.8 * (body.ascent - AXIS * em).max(body.descent + AXIS * em);
                let [open, close] = [open, close].map(|c| c.map(|c| on_axis(self.stretched(c, height, em, true), em)));
                let mut frame = open.unwrap_or_default();
                frame.append(body);
                frame.append(close.unwrap_or_default());
                frame
            }
            Math::Grid(rows, columns) => self.grid(rows, *columns, level),
        }
    }

    fn row(&mut self, parts: &[Math], level: Level, mut before: Option<Role>) -> Frame {
        let mut frame = Frame::default();
        for part in parts {
            let role = match (role_of(part), before) {
                // A sign, not an operation.
                (Role::Binary, None | Some(Role::Binary | Role::Relation | Role::Open | Role::Punctuation)) => {
                    Role::Ordinary
                }
                (role, _) => role,
            };
            let gap = match (before, role) {
                (None, _) | (Some(Role::Relation), Role::Relation) | (Some(Role::Open), _) => 0.0,
                (Some(Role::Relation), _) | (_, Role::Relation) if level.depth == 0 => 0.28,
                (Some(Role::Binary), _) | (_, Role::Binary) if level.depth == 0 => 0.22,
                (Some(Role::Function), Role::Open) => 0.0,
                (Some(Role::Punctuation | Role::Function | Role::Large), _) | (_, Role::Function | Role::Large) => 0.17,
                _ => 0.0,
            };
            let part = self.set(part, level);
            let end = frame.width + gap * level.size + part.width;
            frame.put(end - part.width, 0.0, part);
            (frame.width, before) = (end, Some(role));
        }
        frame
    }

    fn fraction(&mut self, top: &Math, bottom: &Math, bar: bool, level: Level) -> Frame {
        let (em, inner) = (level.size, if level.display { level.within() } else { level.script() });
        let (top, bottom) = (self.set(top, inner), self.set(bottom, inner));
        let (rise, fall, gap) = if level.display { (0.68, 0.69, 0.15) } else { (0.4, 0.35, 0.08) };
        let (width, mut frame) = (top.width.max(bottom.width) + 0.34 * em, Frame::default());
        frame.put(0.0, -(top.descent + (AXIS + gap) * em).max(rise * em), top.centred(width));
        frame.put(0.0, (bottom.ascent + (gap - AXIS) * em).max(fall * em), bottom.centred(width));
        if bar {
            frame.fill(0.1 * em, -(AXIS + RULE / 2.0) * em, width - 0.2 * em, RULE * em, self.look.colour);
        }
        frame
    }

    fn root(&mut self, body: &Math, index: Option<&Math>, level: Level) -> Frame {
        let (em, body) = (level.size, self.set(body, level));
        let sign = self.stretched('√', body.height() + 0.15 * em, em, true);
        let top = body.ascent + (0.15 * em).max((sign.height() - body.height()) / 2.0 + 0.07 * em);
        let mut frame = Frame::default();
        if let Some(index) = index {
            frame.put(0.1 * em, sign.height() * 0.4 - top, self.set(index, level.script().script()));
        }
        frame.put((frame.width - 0.55 * em).max(0.0), sign.ascent - top, sign);
        frame.fill(frame.width, -top, body.width, 0.04 * em, self.look.colour);
        frame.append(body);
        frame
    }

    fn accent(&mut self, base: &Math, accent: &Accent, level: Level) -> Frame {
        let (em, slant) = (level.size, if role_of(base) == Role::Variable { 0.06 } else { 0.0 });
        let mut frame = self.set(base, level);
        let mark = if accent.command.ends_with("line") {
            let mut rule = Frame { width: frame.width - slant * 2.0 * em, ascent: RULE * em, ..Frame::default() };
            rule.fill(0.0, -rule.ascent, rule.width, rule.ascent, self.look.colour);
            rule
        } else {
            self.stretched(accent.combining, if slant > 0.0 { 0.0 } else { frame.width * 0.9 }, em, false)
        };
        let y = if accent.under {
            frame.descent + mark.ascent + 0.1 * em
        } else {
            -frame.ascent - mark.descent - 0.07 * em
        };
        frame.put((frame.width - mark.width) / 2.0 + slant * em, y, Frame { width: 0.0, ..mark });
        frame
    }

    fn grid(&mut self, rows: &[Vec<Math>], columns: Columns, level: Level) -> Frame {
        let (em, is_aligned) = (level.size, columns == Columns::Aligned);
        let mut cell = |(at, cell): (usize, &Math)| {
            let parts = if let Math::Row(parts) = cell { parts } else { std::slice::from_ref(cell) };
            let before = (is_aligned && at % 2 == 1).then_some(Role::Ordinary);
            self.row(parts, if is_aligned { level } else { level.within() }, before)
        };
        let rows: Vec<Vec<Frame>> = rows.iter().map(|row| row.iter().enumerate().map(&mut cell).collect()).collect();
        let widest = |at: usize| rows.iter().map(|row| row[at].width).fold(0.0, f32::max);
        let widths: Vec<f32> = (0..rows.first().map_or(0, Vec::len)).map(widest).collect();
        let mut frame = Frame::default();
        for row in rows {
            let (mut line, mut x) = (Frame { ascent: 0.8 * em, descent: 0.3 * em, ..Frame::default() }, 0.15 * em);
            for (at, (cell, width)) in row.into_iter().zip(&widths).enumerate() {
                let (lean, gap) = match columns {
                    Columns::Centred => (0.5, 0.9),
                    Columns::Aligned if at % 2 == 0 => (1.0, 0.0),
                    _ => (0.0, 1.0),
                };
                line.put(x + (width - cell.width) * lean, 0.0, cell);
                x += width + gap * em;
            }
            let gap = if frame.descent == 0.0 {
                0.0
            } else if is_aligned {
                0.35
            } else {
                0.15
            };
            frame.put(0.0, frame.descent + line.ascent + gap * em, line);
        }
        frame.width += 0.15 * em;
        on_axis(frame, em)
    }

    /// The smallest form of a character that is `length` tall, or else wide. Past the largest, that one is scaled up.
    fn stretched(&mut self, c: char, length: f32, mut size: f32, tall: bool) -> Frame {
        let font = &mut self.fonts.loaded[Cut::Math as usize];
        let Some(mut id) = font.face.glyph_index(c) else {
            return self.fonts.letters(&c.to_string(), Cut::Math, Look { size, ..self.look }, false);
        };
        let variants = font.face.tables().math.and_then(|math| math.variants).filter(|_| length > 0.0);
        let forms = variants
            .and_then(|all| if tall { all.vertical_constructions } else { all.horizontal_constructions }.get(id));
        let mut reach = length;
        for form in forms.into_iter().flat_map(|forms| forms.variants) {
            (id, reach) = (form.variant_glyph, font.ems(form.advance_measurement) * size);
            if reach >= length {
                break;
            }
        }
        if reach < length && (tall || length > 3.0 * size) {
            size *= length / reach;
        }
        font.used.entry(id.0).or_insert_with(|| c.into());
        self.glyph(id, size, tall)
    }

    /// An accent, which has no advance, is as wide as its ink.
    fn glyph(&self, id: GlyphId, size: f32, advances: bool) -> Frame {
        let font = &self.fonts.loaded[Cut::Math as usize];
        let edges = font.face.glyph_bounding_box(id).map_or([0; 4], |ink| [ink.x_min, ink.x_max, ink.y_max, ink.y_min]);
        let [left, right, top, bottom] = edges.map(|edge| font.ems(edge) * size);
        let advance = font.advance(id.0) * size;
        let (x, width) = if advances {
            (0.0, if advance > 0.0 { advance.max(right - 0.02 * size) } else { 0.0 })
        } else {
            (-left, right - left)
        };
        let pen = Pen { font: Cut::Math as usize, size, colour: self.look.colour, thickened: false };
        Frame { width, ascent: top, descent: -bottom, marks: vec![(x, 0.0, Mark::Glyph(id.0, pen))] }
    }
}

fn role_of(math: &Math) -> Role {
    match math {
        Math::Symbol(_, role) => *role,
        Math::Scripts { base, .. } => role_of(base),
        _ => Role::Ordinary,
    }
}

fn on_axis(frame: Frame, em: f32) -> Frame {
    let drop = (frame.ascent - frame.descent) / 2.0 - AXIS * em;
    frame.shifted(0.0, drop)
}

fn stack(base: Frame, below: Option<Frame>, above: Option<Frame>, em: f32) -> Frame {
    let width = below.iter().chain(&above).map(|part| part.width).fold(base.width, f32::max);
    let mut frame = base.centred(width);
    if let Some(above) = above {
        frame.put(0.0, -frame.ascent - above.descent - 0.16 * em, above.centred(width));
    }
    if let Some(below) = below {
        frame.put(0.0, frame.descent + below.ascent + 0.16 * em, below.centred(width));
    }
    frame
}

/// The lower script tucks under a base that `leans`, as an integral does.
fn beside(mut base: Frame, below: Option<Frame>, above: Option<Frame>, leans: bool, em: f32) -> Frame {
    let (x, is_tall) = (base.width, base.height() > 1.05 * em);
    let rise = if is_tall { base.ascent - 0.3 * em } else { 0.38 * em };
    let fall = if is_tall {
        base.descent
    } else if above.is_some() {
        0.27 * em
    } else {
        0.17 * em
    };
    if let Some(below) = below {
        base.put(if leans { x * 0.6 } else { x }, fall.max(below.ascent - 0.4 * em), below);
    }
    if let Some(above) = above {
        base.put(x + 0.02 * em, -rise.max(above.descent + 0.12 * em), above);
    }
    base.width += 0.04 * em;
    base
}
