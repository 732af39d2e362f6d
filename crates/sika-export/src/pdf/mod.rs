//! PDF, set here from start to finish: a typesetting engine would double the size of the binary.

mod embed;
mod file;
mod flow;
mod fonts;
mod formula;
mod frame;
mod lines;
mod pages;

use self::flow::Flow;
use self::fonts::Fonts;
use self::frame::{Anchor, Frame, Mark};
use self::lines::Look;
use self::pages::{HEIGHT, WIDTH, paginate};
use crate::Error;
use crate::document::{Document, Span, plain};
use crate::table::Align;
use crate::theme::MUTED;

/// From this length on, a document opens with its contents.
const LONG_PAGES: usize = 10;

const FOOTER: Look = Look { size: 8.5, leading: 1.2, colour: MUTED, bold: false, align: Align::Left, justified: false };

pub fn write(document: &Document, warnings: &mut Vec<String>) -> Result<Vec<u8>, Error> {
    let mut fonts = Fonts::new();
    let mut flow = Flow::new(document, &mut fonts);
    let (mut title, body) = (flow.title(), flow.body());
    let length: f32 = body.iter().map(|row| row.gap + row.frame.height()).sum();
    let mut pages = if length > LONG_PAGES as f32 * HEIGHT && flow.headings.len() > 3 {
        let body = paginate(body);
        let mut front = |before: usize| {
            let numbers: Vec<usize> = pages_of_headings(&body).map(|page| before + page + 1).collect();
            paginate(flow.title().into_iter().chain(flow.contents(&numbers)).collect())
        };
        let before = front(0).len();
        front(before).into_iter().chain(body).collect()
    } else {
        title.extend(body);
        paginate(title)
    };
    let headings = flow.headings;
    add_footers(&mut pages, &plain(&document.title), &mut fonts);
    warn(&fonts, warnings);
    file::write(document, &pages, &headings, &fonts)
}

/// Gives the width and height of displayed formulas, in ems. It holds the fonts that it loads, so make only one.
pub fn ruler() -> impl FnMut(&crate::math::Math) -> (f32, f32) {
    let mut fonts = Fonts::new();
    move |math| {
        let frame = formula::set(&mut fonts, math, Look { size: 1.0, ..FOOTER }, true, f32::MAX);
        (frame.width, frame.height())
    }
}

fn pages_of_headings(pages: &[Frame]) -> impl Iterator<Item = usize> {
    pages.iter().enumerate().flat_map(|(index, page)| {
        page.marks.iter().filter(|(.., mark)| matches!(mark, Mark::Anchor(Anchor::Heading(_)))).map(move |_| index)
    })
}

fn add_footers(pages: &mut [Frame], title: &str, fonts: &mut Fonts) {
    let title = fonts.lines(&[Span::words(title)], FOOTER, WIDTH - 60.0).swap_remove(0);
    for (index, page) in pages.iter_mut().enumerate() {
        let number = fonts.label(&(index + 1).to_string(), FOOTER);
        page.put(0.0, HEIGHT + 38.0, if index > 0 { title.clone() } else { Frame::default() });
        page.put(WIDTH - number.width, HEIGHT + 38.0, number);
    }
}

fn warn(fonts: &Fonts, warnings: &mut Vec<String>) {
    if fonts.needs_readers_font {
        warnings.push(
            "no Chinese font is installed, so none is embedded and each PDF reader uses its own; install one, such as \
             fonts-noto-cjk"
                .into(),
        );
    }
    if !fonts.missing.is_empty() {
        warnings.push(format!(
            "no installed font prints {}, so □ stands in",
            String::from_iter(fonts.missing.iter().take(20))
        ));
    }
    let mut texts = fonts.loaded.iter().flat_map(|font| font.used.values());
    if texts.any(|text| text.contains(|c| matches!(c, '\u{5D0}'..='\u{6FF}'))) {
        warnings.push("words of Arabic and Hebrew run left to right in the PDF; use .docx or .html for them".into());
    }
}
