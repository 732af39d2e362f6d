//! Finds a glyph for each character: in the bundled fonts, else in the system's.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use fontdb::{Database, Family, Query, Weight};
use rustybuzz::{Face, Script, ShapePlan, UnicodeBuffer};

use crate::document::is_cjk;

/// The bundled fonts, which come first in [`Fonts::loaded`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cut {
    Regular,
    Bold,
    Italic,
    BoldItalic,
    Mono,
    Math,
}

macro_rules! bundled {
    ($($name:literal),*) => { [$(include_bytes!(concat!(env!("OUT_DIR"), "/", $name))),*] };
}

static BUNDLED: [&[u8]; 6] = bundled![
    "LibertinusSerif-Regular",
    "LibertinusSerif-Bold",
    "LibertinusSerif-Italic",
    "LibertinusSerif-BoldItalic",
    "DejaVuSansMono",
    "NewCMMath-Book"
];

const SONG: [&str; 5] = ["Noto Serif CJK SC", "Source Han Serif SC", "Noto Serif SC", "Songti SC", "SimSun"];
const HEI: [&str; 7] = [
    "Noto Sans CJK SC",
    "Source Han Sans SC",
    "Noto Sans SC",
    "PingFang SC",
    "Hiragino Sans GB",
    "Microsoft YaHei",
    "WenQuanYi Micro Hei",
];

/// Stands for the Chinese font that PDF readers supply. Its glyph ids are code points.
pub const READERS_FONT: usize = usize::MAX;

pub struct Font {
    pub data: &'static [u8],
    pub index: u32,
    pub face: Face<'static>,
    /// The glyphs in use, and the text that each stands for.
    pub used: BTreeMap<u16, String>,
}

/// Lengths are ems.
pub struct Glyph {
    pub font: usize,
    pub id: u16,
    pub advance: f32,
    pub offset: (f32, f32),
}

#[derive(Default)]
pub struct Fonts {
    pub loaded: Vec<Font>,
    pub missing: BTreeSet<char>,
    pub needs_readers_font: bool,
    system: Option<Database>,
    from_system: HashMap<fontdb::ID, usize>,
    substitutes: HashMap<(char, bool), Option<usize>>,
    plans: HashMap<(usize, Script), ShapePlan>,
    shaped: HashMap<(String, Cut, bool), Rc<[Glyph]>>,
}

impl Font {
    fn new(data: &'static [u8], index: u32) -> Option<Self> {
        Some(Self { data, index, face: Face::from_slice(data, index)?, used: BTreeMap::new() })
    }

    pub fn ems(&self, units: impl Into<f64>) -> f32 {
        units.into() as f32 / self.face.units_per_em() as f32
    }

    pub fn advance(&self, id: u16) -> f32 {
        self.ems(self.face.glyph_hor_advance(rustybuzz::ttf_parser::GlyphId(id)).unwrap_or(0))
    }
}

impl Fonts {
    pub fn new() -> Self {
        Self { loaded: BUNDLED.iter().filter_map(|data| Font::new(data, 0)).collect(), ..Self::default() }
    }

    pub fn is_bold(&self, font: usize) -> bool {
        self.loaded.get(font).is_some_and(|font| font.face.weight().to_number() >= 600)
    }

    /// `among_chinese` gives quotes, dashes and ellipses their full-width forms.
    pub fn shape(&mut self, text: &str, cut: Cut, among_chinese: bool) -> Rc<[Glyph]> {
        let key = (text.to_owned(), cut, among_chinese);
        if let Some(glyphs) = self.shaped.get(&key) {
            return glyphs.clone();
        }
        let chosen: Vec<_> = text.chars().filter_map(plainer).map(|c| self.choose(c, cut, among_chinese)).collect();
        let mut glyphs = Vec::new();
        for run in chosen.chunk_by(|a, b| a.0 == b.0) {
            self.shape_run(run[0].0, &run.iter().map(|(_, c)| c).collect::<String>(), &mut glyphs);
        }
        self.shaped.entry(key).or_insert(glyphs.into()).clone()
    }

    fn shape_run(&mut self, index: usize, text: &str, glyphs: &mut Vec<Glyph>) {
        let Some(font) = self.loaded.get_mut(index) else {
            self.needs_readers_font = true;
            return glyphs.extend(text.chars().map(|c| Glyph {
                font: index,
                id: c as u16,
                advance: 1.0,
                offset: (0.0, 0.0),
            }));
        };
        let mut buffer = UnicodeBuffer::new();
        buffer.push_str(text);
        buffer.guess_segment_properties();
        let plan = || ShapePlan::new(&font.face, buffer.direction(), Some(buffer.script()), None, &[]);
        let plan = self.plans.entry((index, buffer.script())).or_insert_with(plan);
        let shaped = rustybuzz::shape_with_plan(&font.face, plan, buffer);
        let starts: BTreeSet<usize> = shaped.glyph_infos().iter().map(|info| info.cluster as usize).collect();
        for (info, place) in shaped.glyph_infos().iter().zip(shaped.glyph_positions()) {
            let (id, start) = (info.glyph_id as u16, info.cluster as usize);
            let end = starts.range(start + 1..).next().copied().unwrap_or(text.len());
            font.used.entry(id).or_insert_with(|| text[start..end].into());
            let offset = (font.ems(place.x_offset), -font.ems(place.y_offset));
            glyphs.push(Glyph { font: index, id, advance: font.ems(place.x_advance), offset });
        }
    }

    fn choose(&mut self, c: char, cut: Cut, among_chinese: bool) -> (usize, char) {
        let is_wide = is_cjk(c) || (among_chinese && "“”—…".contains(c));
        let has = |cut: &Cut| self.loaded[*cut as usize].face.glyph_index(c).is_some();
        if let Some(cut) = [cut, Cut::Regular, Cut::Math, Cut::Mono].into_iter().find(|cut| !is_wide && has(cut)) {
            return (cut as usize, c);
        }
        let key = (c, matches!(cut, Cut::Bold | Cut::BoldItalic));
        let found = self.substitutes.get(&key).copied().unwrap_or_else(|| self.search_system(c, key.1));
        self.substitutes.insert(key, found);
        match found {
            Some(font) => (font, c),
            None if is_wide && matches!(c as u32, ..0xAC00 | 0xF900..=0xFFFF) => (READERS_FONT, c),
            None => {
                self.missing.insert(c);
                (Cut::Mono as usize, '□')
            }
        }
    }

    /// Chinese is set in a Song face, and in a Hei face where it is bold.
    fn search_system(&mut self, c: char, bold: bool) -> Option<usize> {
        let system = self.system.get_or_insert_with(|| {
            let mut system = Database::new();
            system.load_system_fonts();
            system
        });
        let (families, weight) =
            if bold { ([&HEI[..], &SONG], Weight::BOLD) } else { ([&SONG[..], &HEI], Weight::NORMAL) };
        let named = |name| system.query(&Query { families: &[Family::Name(name)], weight, ..Query::default() });
        let upright = system.faces().filter(|face| face.style == fontdb::Style::Normal && face.weight.0 < 600);
        let has = |id: &fontdb::ID| match self.from_system.get(id) {
            Some(&font) => self.loaded[font].face.glyph_index(c).is_some(),
            None => system.with_face_data(*id, |data, index| draws(data, index, c)) == Some(true),
        };
        let id = families.concat().into_iter().filter_map(named).chain(upright.map(|face| face.id)).find(has)?;
        if !self.from_system.contains_key(&id) {
            // The process ends with the export, so the font may as well live that long.
            self.loaded.push(system.with_face_data(id, |data, index| Font::new(data.to_vec().leak(), index))??);
            self.from_system.insert(id, self.loaded.len() - 1);
        }
        self.from_system.get(&id).copied()
    }
}

/// Whether the font has the character as an outline that can be embedded, which a colour emoji is not.
fn draws(data: &[u8], index: u32, c: char) -> bool {
    rustybuzz::ttf_parser::Face::parse(data, index).is_ok_and(|face| {
        let is_drawn = |id| c.is_whitespace() || face.glyph_bounding_box(id).is_some();
        face.tables().cff2.is_none() && face.glyph_index(c).is_some_and(is_drawn)
    })
}

/// The printable twin of an emoji that tables are fond of. Joiners and variation selectors have none.
fn plainer(c: char) -> Option<char> {
    match c {
        '✅' => Some('✓'),
        '❌' => Some('✗'),
        '⭐' => Some('★'),
        '\t' | '\n' => Some(' '),
        '\u{FE00}'..='\u{FE0F}' | '\u{200B}' | '\u{200D}' | '\u{2060}' | '\u{FEFF}' => None,
        c => Some(c),
    }
}
