//! Writes pages out, with their links and bookmarks.

use std::collections::HashMap;

use pdf_writer::types::{ActionType, AnnotationType, TextRenderingMode};
use pdf_writer::{Content, Filter, Finish, Name, Rect, Ref, Str, TextStr};
use subsetter::GlyphRemapper;

use super::embed::{Writer, deflate};
use super::flow::Heading;
use super::fonts::{Fonts, READERS_FONT};
use super::frame::{Anchor, Frame, Mark, Pen, Target};
use super::pages::{LEFT, PAPER, TOP};
use crate::Error;
use crate::document::{Document, plain};

/// The page of each anchor, and its height there.
type Anchors = HashMap<Anchor, (Ref, f32)>;

pub fn write(document: &Document, pages: &[Frame], headings: &[Heading], fonts: &Fonts) -> Result<Vec<u8>, Error> {
    let mut writer = Writer::new();
    let [catalog, tree, resources, outline, info] = [(); 5].map(|()| writer.id());
    let subset = |used: Vec<u16>| GlyphRemapper::new_from_glyphs(&used);
    let subsets: Vec<_> = fonts.loaded.iter().map(|font| subset(font.used.keys().copied().collect())).collect();
    embed(&mut writer, resources, document, fonts, &subsets)?;

    let ids: Vec<Ref> = pages.iter().map(|_| writer.id()).collect();
    let mut anchors = Anchors::new();
    for (page, id) in pages.iter().zip(&ids) {
        anchors.extend(page.marks.iter().filter_map(|(_, y, mark)| match mark {
            Mark::Anchor(anchor) => Some((*anchor, (*id, PAPER.1 - TOP - y + 8.0))),
            _ => None,
        }));
    }
    for (page, id) in pages.iter().zip(&ids) {
        let (links, content) = (links(&mut writer, page, &anchors), writer.id());
        writer.pdf.stream(content, &deflate(&draw(page, fonts, &subsets))?).filter(Filter::FlateDecode);
        let mut page = writer.pdf.page(*id);
        page.parent(tree).media_box(Rect::new(0.0, 0.0, PAPER.0, PAPER.1)).contents(content).annotations(links);
        page.pair(Name(b"Resources"), resources);
    }
    writer.pdf.pages(tree).count(ids.len() as i32).kids(ids);
    let marked: Vec<_> =
        headings.iter().enumerate().filter_map(|(at, one)| Some((one, *anchors.get(&Anchor::Heading(at))?))).collect();
    let top = bookmarks(&mut writer, outline, &marked);
    let mut root = writer.pdf.outline(outline);
    if let (Some(first), Some(last)) = (top.first(), top.last()) {
        root.first(*first).last(*last).count(top.len() as i32);
    }
    root.finish();
    writer.pdf.catalog(catalog).pages(tree).outlines(outline).lang(TextStr(document.language()));
    writer.pdf.document_info(info).title(TextStr(&plain(&document.title))).producer(TextStr("Sika"));
    Ok(writer.pdf.finish())
}

fn embed(
    writer: &mut Writer,
    id: Ref,
    document: &Document,
    fonts: &Fonts,
    subsets: &[GlyphRemapper],
) -> Result<(), Error> {
    let mut embedded = Vec::from_iter(fonts.needs_readers_font.then(|| (READERS_FONT, writer.readers_font())));
    for (index, font) in fonts.loaded.iter().enumerate().filter(|(_, font)| !font.used.is_empty()) {
        embedded.push((index, writer.font(font, &subsets[index])?));
    }
    let pictures = document.pictures.iter().map(|picture| writer.picture(picture)).collect::<Result<Vec<_>, _>>()?;
    let mut resources = writer.pdf.indirect(id).dict();
    for (kind, members) in [("Font", embedded), ("XObject", pictures.into_iter().enumerate().collect())] {
        let mut names = resources.insert(Name(kind.as_bytes())).dict();
        for (index, member) in members {
            names.pair(Name(format!("R{index}").as_bytes()), member);
        }
    }
    Ok(())
}

fn draw(page: &Frame, fonts: &Fonts, subsets: &[GlyphRemapper]) -> Vec<u8> {
    let mut content = Content::new();
    let same_run = |a: &(f32, f32, Mark), b: &(f32, f32, Mark)| matches!((&a.2, &b.2), (Mark::Glyph(_, pen), Mark::Glyph(_, next)) if pen == next && a.1 == b.1);
    for run in page.marks.chunk_by(same_run) {
        let (x, y) = (LEFT + run[0].0, PAPER.1 - TOP - run[0].1);
        match run[0].2 {
            Mark::Glyph(_, pen) => {
                take_pen(&mut content, pen);
                content.next_line(x, y);
                show(&mut content, run, pen, fonts, subsets);
                content.end_text();
            }
            Mark::Fill { width, height, colour } => {
                let [red, green, blue] = colour.channels();
                content.set_fill_rgb(red, green, blue).rect(x, y - height, width, height).fill_nonzero();
            }
            Mark::Picture { width, height, index } => {
                content.save_state().transform([width, 0.0, 0.0, height, x, y - height]);
                content.x_object(Name(format!("R{index}").as_bytes())).restore_state();
            }
            Mark::Link { .. } | Mark::Anchor(_) => {}
        }
    }
    content.finish().into_vec()
}

fn take_pen(content: &mut Content, pen: Pen) {
    let [red, green, blue] = pen.colour.channels();
    content.set_fill_rgb(red, green, blue);
    if pen.thickened {
        content.set_stroke_rgb(red, green, blue).set_line_width(pen.size * 0.03);
    }
    content.begin_text().set_font(Name(format!("R{}", pen.font).as_bytes()), pen.size);
    content.set_text_rendering_mode(if pen.thickened {
        TextRenderingMode::FillStroke
    } else {
        TextRenderingMode::Fill
    });
}

fn show(content: &mut Content, run: &[(f32, f32, Mark)], pen: Pen, fonts: &Fonts, subsets: &[GlyphRemapper]) {
    let mut operation = content.show_positioned();
    let (mut items, mut codes, mut reached) = (operation.items(), Vec::new(), run[0].0);
    for (x, _, mark) in run {
        let Mark::Glyph(id, _) = *mark else { continue };
        let thousandths = ((reached - x) / pen.size * 1000.0).round();
        if thousandths != 0.0 {
            items.show(Str(&std::mem::take(&mut codes))).adjust(thousandths);
        }
        let (code, advance) = match fonts.loaded.get(pen.font) {
            Some(font) => (subsets[pen.font].get(id).unwrap_or(0), font.advance(id)),
            None => (id, 1.0),
        };
        codes.extend(code.to_be_bytes());
        reached += (advance - thousandths / 1000.0) * pen.size;
    }
    items.show(Str(&codes));
}

fn links(writer: &mut Writer, page: &Frame, anchors: &Anchors) -> Vec<Ref> {
    let link = |(x, y, mark): &(f32, f32, Mark)| {
        let Mark::Link { width, height, to } = mark else { return None };
        let (id, left, top) = (writer.id(), LEFT + x, PAPER.1 - TOP - y);
        let mut link = writer.pdf.annotation(id);
        link.subtype(AnnotationType::Link)
            .rect(Rect::new(left, top - height, left + width, top))
            .border(0.0, 0.0, 0.0, None);
        match to {
            Target::Web(address) => {
                link.action().action_type(ActionType::Uri).uri(Str(address.as_bytes()));
            }
            Target::Here(anchor) => {
                let (page, height) = *anchors.get(anchor)?;
                link.action().action_type(ActionType::GoTo).destination().page(page).xyz(0.0, height, None);
            }
        }
        Some(id)
    };
    page.marks.iter().filter_map(link).collect()
}

/// Each heading holds the deeper ones that follow it. Gives the ids of this level.
fn bookmarks(writer: &mut Writer, parent: Ref, mut headings: &[(&Heading, (Ref, f32))]) -> Vec<Ref> {
    let mut level = Vec::new();
    while let Some((first, rest)) = headings.split_first() {
        let (within, after) = rest.split_at(rest.iter().take_while(|next| next.0.level > first.0.level).count());
        level.push((writer.id(), first, within));
        headings = after;
    }
    let ids: Vec<Ref> = level.iter().map(|(id, ..)| *id).collect();
    for (at, (id, (heading, (page, height)), within)) in level.into_iter().enumerate() {
        let children = bookmarks(writer, id, within);
        let mut item = writer.pdf.outline_item(id);
        item.title(TextStr(&heading.words)).parent(parent).dest().page(*page).xyz(0.0, *height, None);
        if at > 0 {
            item.prev(ids[at - 1]);
        }
        if let Some(next) = ids.get(at + 1) {
            item.next(*next);
        }
        if let (Some(first), Some(last)) = (children.first(), children.last()) {
            item.first(*first).last(*last).count(-(children.len() as i32));
        }
    }
    ids
}
