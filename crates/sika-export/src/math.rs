//! Formulas. TeX is parsed into a tree and never passed on, so a formula can do nothing but be shown.

use std::iter::Peekable;

use pulldown_latex::event::{
    Content, DelimiterType, DimensionUnit, EnvironmentFlow, Event, Font, Grouping, ScriptPosition, ScriptType,
    StateChange, Visual,
};
use pulldown_latex::{Parser, Storage};

use crate::document::Span;

#[derive(Clone)]
pub enum Math {
    Symbol(String, Role),
    /// In ems.
    Space(f32),
    Row(Vec<Math>),
    Fraction {
        top: Box<Math>,
        bottom: Box<Math>,
        bar: bool,
    },
    Root {
        body: Box<Math>,
        index: Option<Box<Math>>,
    },
    /// `stacked` scripts go under and over the base, not beside it.
    Scripts {
        base: Box<Math>,
        below: Option<Box<Math>>,
        above: Option<Box<Math>>,
        stacked: bool,
    },
    Accent(Box<Math>, &'static Accent),
    Fenced(Option<char>, Box<Math>, Option<char>),
    Grid(Vec<Vec<Math>>, Columns),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A letter in italics.
    Variable,
    Ordinary,
    Text,
    Function,
    Large,
    Binary,
    Relation,
    Open,
    Punctuation,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Columns {
    Centred,
    Left,
    /// In pairs that meet at a relation.
    Aligned,
}

pub struct Accent {
    pub spacing: char,
    pub combining: char,
    pub command: &'static str,
    pub under: bool,
}

const ACCENTS: [Accent; 12] = {
    const fn accent(spacing: char, combining: char, command: &'static str, under: bool) -> Accent {
        Accent { spacing, combining, command, under }
    }
    [
        accent('^', '\u{302}', "hat", false),
        accent('~', '\u{303}', "tilde", false),
        accent('‾', '\u{305}', "overline", false),
        accent('˘', '\u{306}', "breve", false),
        accent('˙', '\u{307}', "dot", false),
        accent('¨', '\u{308}', "ddot", false),
        accent('˚', '\u{30A}', "mathring", false),
        accent('ˇ', '\u{30C}', "check", false),
        accent('→', '\u{20D7}', "vec", false),
        accent('⏞', '⏞', "overbrace", false),
        accent('⏟', '⏟', "underbrace", true),
        accent('_', '\u{332}', "underline", true),
    ]
};

/// Common commands that the parser does not know.
const LACKING: &str = r"\def\boxed#1{{#1}}\def\tag#1{\qquad(#1)}\def\label#1{}\def\nonumber{}\def\notag{}";

impl Math {
    pub fn parse(tex: &str, display: bool) -> Result<Self, String> {
        let (storage, tex) = (Storage::new(), format!("{LACKING}{tex}"));
        let events = Parser::new(&tex, &storage).collect::<Result<Vec<_>, _>>();
        let events = events.map_err(|error| error.to_string().lines().next().unwrap_or_default().to_owned())?;
        Ok(Reader { events: events.into_iter().peekable(), display }.group(&Grouping::Normal, None))
    }

    /// On one line, for where there is only text.
    pub fn linear(&self) -> Vec<Span> {
        let words = |words: &str| vec![Span::words(words)];
        let bracketed = |part: &Math| match part {
            Self::Row(_) | Self::Fraction { .. } => [words("("), part.linear(), words(")")].concat(),
            part => part.linear(),
        };
        let script = |part: &Option<Box<Math>>, raised: bool| {
            let mut spans = part.as_ref().map(|part| part.linear()).unwrap_or_default();
            spans.iter_mut().for_each(|span| (span.style.raised, span.style.lowered) = (raised, !raised));
            spans
        };
        let fence = |fence: &Option<char>| words(&String::from_iter(fence));
        match self {
            Self::Symbol(text, Role::Relation) => words(&format!(" {text} ")),
            Self::Symbol(text, Role::Function | Role::Punctuation) => words(&format!("{text}\u{2009}")),
            Self::Symbol(text, role) => {
                let mut span = Span::words(text);
                span.style.italic = *role == Role::Variable;
                vec![span]
            }
            Self::Space(width) => words(if *width > 0.0 { " " } else { "" }),
            Self::Row(parts) => parts.iter().flat_map(Self::linear).collect(),
            Self::Fraction { top, bottom, bar } => {
                [bracketed(top), words(if *bar { "/" } else { ", " }), bracketed(bottom)].concat()
            }
            Self::Root { body, index } => [script(index, true), words("√"), bracketed(body)].concat(),
            Self::Scripts { base, below, above, .. } => {
                [base.linear(), script(below, false), script(above, true)].concat()
            }
            Self::Accent(base, accent) if accent.command.ends_with("brace") => base.linear(),
            Self::Accent(base, accent) => {
                let mut spans = base.linear();
                let style = spans.last().map(|span| span.style).unwrap_or_default();
                spans.push(Span { style, ..Span::words(accent.combining) });
                spans
            }
            Self::Fenced(open, body, close) => [fence(open), body.linear(), fence(close)].concat(),
            Self::Grid(rows, _) => {
                let row = |row: &Vec<Math>| row.iter().map(Self::linear).collect::<Vec<_>>().join(&Span::words(" "));
                rows.iter().map(row).collect::<Vec<_>>().join(&Span::words("; "))
            }
        }
    }

    fn row(mut parts: Vec<Math>) -> Self {
        if parts.len() == 1 { parts.remove(0) } else { Self::Row(parts) }
    }
}

struct Reader<'a> {
    events: Peekable<std::vec::IntoIter<Event<'a>>>,
    display: bool,
}

impl Reader<'_> {
    fn group(&mut self, grouping: &Grouping, mut font: Option<Font>) -> Math {
        let (mut rows, mut row, mut cell) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(event) = self.events.next() {
            match event {
                Event::End => break,
                Event::StateChange(StateChange::Font(chosen)) => font = chosen,
                Event::StateChange(_) | Event::EnvironmentFlow(EnvironmentFlow::StartLines { .. }) => {}
                Event::EnvironmentFlow(flow) => {
                    row.push(Math::row(std::mem::take(&mut cell)));
                    if flow != EnvironmentFlow::Alignment {
                        rows.push(std::mem::take(&mut row));
                    }
                }
                event => cell.push(self.element(event, font)),
            }
        }
        let body = if rows.is_empty() && row.is_empty() {
            Math::row(cell)
        } else {
            row.extend((!cell.is_empty()).then(|| Math::row(cell)));
            rows.extend((!row.is_empty()).then_some(row));
            let width = rows.iter().map(Vec::len).max().unwrap_or(0);
            rows.iter_mut().for_each(|row| row.resize(width, Math::Row(Vec::new())));
            let columns = match grouping {
                Grouping::Cases { .. } => Columns::Left,
                Grouping::Align { .. } | Grouping::Aligned | Grouping::Split => Columns::Aligned,
                _ => Columns::Centred,
            };
            Math::Grid(rows, columns)
        };
        match *grouping {
            Grouping::LeftRight(open, close) => Math::Fenced(open, body.into(), close),
            Grouping::Cases { left: true } => Math::Fenced(Some('{'), body.into(), None),
            Grouping::Cases { left: false } => Math::Fenced(None, body.into(), Some('}')),
            _ => body,
        }
    }

    fn next(&mut self, font: Option<Font>) -> Box<Math> {
        Box::new(self.events.next().map_or(Math::Row(Vec::new()), |event| self.element(event, font)))
    }

    fn element(&mut self, event: Event, font: Option<Font>) -> Math {
        match event {
            Event::Content(content) => symbol(content, font),
            Event::Begin(grouping) => self.group(&grouping, font),
            Event::Visual(Visual::SquareRoot) => Math::Root { body: self.next(font), index: None },
            Event::Visual(Visual::Root) => Math::Root { body: self.next(font), index: Some(self.next(font)) },
            Event::Visual(Visual::Fraction(bar)) => {
                let bar = bar.is_none_or(|bar| bar.value > 0.0);
                Math::Fraction { top: self.next(font), bottom: self.next(font), bar }
            }
            Event::Visual(Visual::Negation) => match *self.next(font) {
                Math::Symbol(text, role) => {
                    let whole = "=∈⊂⊆≡<>∃".chars().zip("≠∉⊄⊈≢≮≯∄".chars()).find(|(plain, _)| text.starts_with(*plain));
                    Math::Symbol(whole.map_or(text + "\u{338}", |(_, negated)| negated.into()), role)
                }
                other => Math::Row(vec![Math::Symbol("¬".into(), Role::Ordinary), other]),
            },
            Event::Script { ty, position } => self.scripts(ty, position, font),
            Event::Space { width: Some(width), .. } => Math::Space(match width.unit {
                DimensionUnit::Em => width.value.clamp(-1.0, 4.0),
                DimensionUnit::Mu => (width.value / 18.0).clamp(-1.0, 4.0),
                _ => 0.3,
            }),
            _ => Math::Row(Vec::new()),
        }
    }

    fn scripts(&mut self, kind: ScriptType, position: ScriptPosition, font: Option<Font>) -> Math {
        let base = self.next(font);
        if position == ScriptPosition::AboveBelow
            && kind != ScriptType::SubSuperscript
            && let Some(&Event::Content(Content::Ordinary { content, .. })) = self.events.peek()
            && let Some(accent) = ACCENTS.iter().find(|accent| accent.spacing == content)
        {
            self.events.next();
            return Math::Accent(base, accent);
        }
        let below = (kind != ScriptType::Superscript).then(|| self.next(font));
        let above = (kind != ScriptType::Subscript).then(|| self.next(font));
        let stacked = position == ScriptPosition::AboveBelow || (position == ScriptPosition::Movable && self.display);
        Math::Scripts { base, below, above, stacked }
    }
}

fn symbol(content: Content, font: Option<Font>) -> Math {
    let styled = |c| font.map_or(c, |font| styled(c, font));
    let (text, role) = match content {
        Content::Text(text) => (unescape(text), Role::Text),
        Content::Number(digits) => (digits.chars().map(styled).collect(), Role::Ordinary),
        Content::Function(name) => (name.into(), Role::Function),
        Content::Ordinary { content, .. } if crate::document::is_cjk(content) => (content.into(), Role::Text),
        Content::Ordinary { content: c @ ('a'..='z' | 'A'..='Z' | 'α'..='ω' | 'ϵ' | 'ϕ'), .. }
            if matches!(font, None | Some(Font::Italic)) =>
        {
            (c.into(), Role::Variable)
        }
        Content::Ordinary { content, .. } => (styled(content).into(), Role::Ordinary),
        Content::LargeOp { content, .. } => (content.into(), Role::Large),
        Content::BinaryOp { content, .. } => (content.into(), Role::Binary),
        Content::Relation { content, .. } => {
            (String::from_utf8_lossy(content.encode_utf8_to_buf(&mut [0; 8])).into(), Role::Relation)
        }
        Content::Delimiter { content, ty: DelimiterType::Open, .. } => (content.into(), Role::Open),
        Content::Delimiter { content, .. } => (content.into(), Role::Ordinary),
        Content::Punctuation('.') => (".".into(), Role::Ordinary),
        Content::Punctuation(mark) => (mark.into(), Role::Punctuation),
    };
    Math::Symbol(text, role)
}

fn unescape(text: &str) -> String {
    ["%", "$", "&", "_", "#", " "]
        .iter()
        .fold(text.replace("&nbsp;", " "), |text, c| text.replace(&format!("\\{c}"), c))
}

/// The letter in one of Unicode's mathematical alphabets. Those that had a code point before are gaps in them.
pub fn styled(c: char, font: Font) -> char {
    let (latin, greek, digits, gaps, older) = match font {
        Font::Bold | Font::BoldSansSerif => (0x1D400, Some(0x1D6C2), Some(0x1D7CE), "", ""),
        Font::BoldItalic | Font::BoldSymbol => (0x1D468, Some(0x1D736), Some(0x1D7CE), "", ""),
        Font::Italic => (0x1D434, Some(0x1D6FC), None, "hϵϕ", "ℎ𝜖𝜙"),
        Font::Script | Font::BoldScript => (0x1D49C, None, None, "BEFHILMRego", "ℬℰℱℋℐℒℳℛℯℊℴ"),
        Font::Fraktur | Font::BoldFraktur => (0x1D504, None, None, "CHIRZ", "ℭℌℑℜℨ"),
        Font::DoubleStruck => (0x1D538, None, Some(0x1D7D8), "CHNPQRZ", "ℂℍℕℙℚℝℤ"),
        _ => return c,
    };
    let from = |start: Option<u32>, first: char| char::from_u32(start? + (c as u32 - first as u32));
    let older = gaps.chars().zip(older.chars()).find_map(|(gap, older)| (gap == c).then_some(older));
    let found = older.or_else(|| match c {
        'A'..='Z' => from(Some(latin), 'A'),
        'a'..='z' => from(Some(latin + 26), 'a'),
        'α'..='ω' => from(greek, 'α'),
        '0'..='9' => from(digits, '0'),
        _ => None,
    });
    found.unwrap_or(c)
}
