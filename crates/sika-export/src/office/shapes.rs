//! The shapes of one slide.

use std::ops::Range;

use super::deck::{self, Area, BODY, INDENT, Kind, Layout, Paragraph, Shape, Slide};
use super::package::Relationships;
use super::{emu, omml};
use crate::document::{Content, Document, Marker, Span, Style, is_cjk};
use crate::math::Math;
use crate::table::Table;
use crate::xml::escape;

const RECTANGLE: &str = r#"<a:prstGeom prst="rect"><a:avLst/></a:prstGeom>"#;
const FLUSH: &str = r#"<a:bodyPr wrap="square" lIns="0" tIns="0" rIns="0" bIns="0"><a:normAutofit/></a:bodyPr>"#;

pub struct Shapes<'a> {
    pub document: &'a Document,
    pub related: Relationships,
    pub count: usize,
}

/// How runs look, apart from their own style. The colour is one of the theme's.
#[derive(Clone, Copy, Default)]
struct Look {
    size: Option<f32>,
    colour: Option<&'static str>,
    bold: bool,
}

impl Shapes<'_> {
    pub fn slide(&mut self, slide: &Slide, number: usize) -> String {
        let mut xml = if slide.title.is_empty() { String::new() } else { self.title(slide) };
        let mut has_body = false;
        for (index, (area, shape)) in slide.shapes.iter().enumerate() {
            xml += &match shape {
                Shape::Text(paragraphs) if slide.layout == Layout::Cover => {
                    let lines: String = paragraphs
                        .iter()
                        .map(|line| format!("<a:p>{}</a:p>", self.runs(&line.text, Look::default())))
                        .collect();
                    self.placeholder(r#"type="subTitle" idx="1""#, "", &lines)
                }
                Shape::Text(paragraphs) => {
                    // The last box reaches the bottom, so that there is room to type.
                    let is_lowest = slide.shapes[index + 1..].iter().all(|(next, _)| next.x > area.x);
                    let area =
                        Area { height: if is_lowest { BODY.y + BODY.height - area.y } else { area.height }, ..*area };
                    let text: String =
                        paragraphs.iter().map(|paragraph| self.paragraph(paragraph, slide.size)).collect();
                    if std::mem::replace(&mut has_body, true) {
                        self.text_box(area, "", FLUSH, &text)
                    } else {
                        self.placeholder(r#"idx="1""#, &frame("a", area), &text)
                    }
                }
                Shape::Code(lines) => self.code(lines, *area, deck::code_size(slide.size)),
                Shape::Table(table, rows) => {
                    self.table(table, rows.clone(), *area, deck::table_size(table, slide.size))
                }
                Shape::Picture(index, caption) => self.picture(*index, caption, *area),
                Shape::Formula(math, ems) => self.formula(math, *ems, *area, slide.size),
            };
        }
        if slide.layout == Layout::Content {
            let field = format!(
                r#"<a:p><a:fld id="{{5B1D7A52-0C4E-4F7B-9A63-2E8F41C7D905}}" type="slidenum"><a:rPr/><a:t>{number}</a:t></a:fld></a:p>"#
            );
            xml += &self.placeholder(r#"type="sldNum" idx="12""#, "", &field);
        }
        xml
    }

    pub fn notes(&mut self, notes: &str) -> String {
        let lines: String = notes
            .lines()
            .map(|line| format!("<a:p>{}</a:p>", self.runs(&[Span::words(line.trim())], Look::default())))
            .collect();
        let slide = format!(
            r#"<p:sp><p:nvSpPr>{}<p:cNvSpPr/><p:nvPr><p:ph type="sldImg"/></p:nvPr></p:nvSpPr><p:spPr/></p:sp>"#,
            self.name("Slide", "")
        );
        slide + &self.placeholder(r#"type="body" idx="1""#, "", &lines)
    }

    /// A long title is set smaller.
    fn title(&mut self, slide: &Slide) -> String {
        let (kind, usual, height) = match slide.layout {
            Layout::Cover => ("ctrTitle", 42.0, 190.0),
            Layout::Section => ("title", 36.0, 150.0),
            Layout::Content => ("title", 28.0, 72.0),
        };
        let fits = |size: &f32| deck::count_lines(&slide.title, 780.0 / size) * size * 1.25 <= height;
        let size =
            [1.0, 0.85, 0.7].map(|scale: f32| (scale * usual).round()).into_iter().find(fits).unwrap_or(usual / 2.0);
        let runs = self.runs(&slide.title, Look { size: (size < usual).then_some(size), ..Look::default() });
        self.placeholder(&format!(r#"type="{kind}""#), "", &format!("<a:p>{runs}</a:p>"))
    }

    fn name(&mut self, kind: &str, description: &str) -> String {
        self.count += 1;
        format!(r#"<p:cNvPr id="{0}" name="{kind} {0}" descr="{1}"/>"#, self.count + 1, escape(description))
    }

    fn placeholder(&mut self, which: &str, place: &str, paragraphs: &str) -> String {
        format!(
            r#"<p:sp><p:nvSpPr>{}<p:cNvSpPr><a:spLocks noGrp="1"/></p:cNvSpPr><p:nvPr><p:ph {which}/></p:nvPr></p:nvSpPr><p:spPr>{place}</p:spPr><p:txBody><a:bodyPr/>{paragraphs}</p:txBody></p:sp>"#,
            self.name("Text", "")
        )
    }

    fn text_box(&mut self, area: Area, fill: &str, body: &str, paragraphs: &str) -> String {
        format!(
            r#"<p:sp><p:nvSpPr>{}<p:cNvSpPr txBox="1"/><p:nvPr/></p:nvSpPr><p:spPr>{}{RECTANGLE}{fill}</p:spPr><p:txBody>{body}{paragraphs}</p:txBody></p:sp>"#,
            self.name("Text", ""),
            frame("a", area)
        )
    }

    fn paragraph(&mut self, paragraph: &Paragraph, body: f32) -> String {
        let look = Look { size: Some(paragraph.size(body)), ..Look::default() };
        let (look, label) = match paragraph.kind {
            Kind::Plain => (look, String::new()),
            Kind::Heading => (Look { colour: Some("accent1"), bold: true, ..look }, String::new()),
            Kind::Quote => (Look { colour: Some("accent3"), ..look }, String::new()),
            Kind::Reference(number) => (look, self.runs(&[Span::words(format!("[{number}]\t"))], look)),
        };
        let (bullet, hang) = match paragraph.marker {
            None => ("<a:buNone/>".into(), if label.is_empty() { 0.0 } else { paragraph.indent() }),
            Some(Marker::Bullet) => (
                format!(r#"<a:buFont typeface="Arial"/><a:buChar char="{}"/>"#, ["–", "•"][paragraph.depth % 2]),
                INDENT - 4.0,
            ),
            Some(Marker::Number { first, .. }) => (
                format!(
                    r#"<a:buFont typeface="+mn-lt"/><a:buAutoNum type="arabicPeriod" startAt="{}"/>"#,
                    first.clamp(1, 32_767)
                ),
                paragraph.hang(),
            ),
        };
        format!(
            r#"<a:p><a:pPr marL="{}" lvl="{}" indent="{}"><a:spcBef><a:spcPts val="{}"/></a:spcBef><a:buClr><a:schemeClr val="accent1"/></a:buClr>{bullet}</a:pPr>{label}{}</a:p>"#,
            emu(paragraph.indent()),
            paragraph.depth.max(1) - 1,
            emu(-hang),
            hundredths(paragraph.space_before(body)),
            self.runs(&paragraph.text, look)
        )
    }

    fn code(&mut self, lines: &[&str], area: Area, size: f32) -> String {
        let line = |line: &&str| {
            let span = Span { style: Style { code: true, ..Style::default() }, ..Span::words(*line) };
            format!(
                r#"<a:p>{}<a:endParaRPr sz="{}"/></a:p>"#,
                self.runs(&[span], Look { size: Some(size), ..Look::default() }),
                hundredths(size)
            )
        };
        let lines: String = lines.iter().map(line).collect();
        self.text_box(
            area,
            &fill("bg2"),
            r#"<a:bodyPr wrap="square" lIns="182880" rIns="182880" anchor="ctr"/>"#,
            &lines,
        )
    }

    fn table(&mut self, table: &Table, rows: Range<usize>, area: Area, size: f32) -> String {
        let widths = table.widths(area.width / size);
        let mut xml: String = widths.iter().map(|ems| format!(r#"<a:gridCol w="{}"/>"#, emu(ems * size))).collect();
        xml += "</a:tblGrid>";
        let bare = ["L", "R", "T"].map(|side| format!(r#"<a:ln{side} w="0"><a:noFill/></a:ln{side}>"#)).concat();
        let (side, top) = (emu(0.6 * size), emu(0.3 * size));
        for (index, height) in [0].into_iter().chain(rows.clone()).zip(deck::row_heights(table, rows, size)) {
            let look = Look { size: Some(size), colour: (index == 0).then_some("bg1"), bold: index == 0 };
            let shade = fill(if index == 0 { "accent1" } else { ["bg2", "bg1"][index % 2] });
            xml += &format!(r#"<a:tr h="{}">"#, emu(height));
            for (cell, align) in table.rows[index].iter().zip(&table.columns) {
                xml += &format!(
                    r#"<a:tc><a:txBody><a:bodyPr/><a:p><a:pPr algn="{}"/>{}<a:endParaRPr sz="{}"/></a:p></a:txBody><a:tcPr marL="{side}" marR="{side}" marT="{top}" marB="{top}" anchor="ctr">{bare}<a:lnB w="6350">{}</a:lnB>{shade}</a:tcPr></a:tc>"#,
                    ["l", "ctr", "r"][*align as usize],
                    self.runs(cell, look),
                    hundredths(size),
                    fill("accent6")
                );
            }
            xml += "</a:tr>";
        }
        format!(
            r#"<p:graphicFrame><p:nvGraphicFramePr>{}<p:cNvGraphicFramePr/><p:nvPr/></p:nvGraphicFramePr>{}<a:graphic><a:graphicData uri="http://schemas.openxmlformats.org/drawingml/2006/table"><a:tbl><a:tblPr firstRow="1"/><a:tblGrid>{xml}</a:tbl></a:graphicData></a:graphic></p:graphicFrame>"#,
            self.name("Table", ""),
            frame("p", area)
        )
    }

    fn picture(&mut self, index: usize, caption: &str, area: Area) -> String {
        let words = [Span::words(caption)];
        let under =
            if caption.is_empty() { 0.0 } else { deck::count_lines(&words, area.width / 13.0).min(4.0) * 17.0 + 6.0 };
        let (width, height) = self.document.pictures[index].fit(area.width, area.height - under, 1.5);
        let place = Area { x: area.x + (area.width - width) / 2.0, y: area.y, width, height };
        let mut xml = format!(
            r#"<p:pic><p:nvPicPr>{}<p:cNvPicPr><a:picLocks noChangeAspect="1"/></p:cNvPicPr><p:nvPr/></p:nvPicPr><p:blipFill><a:blip r:embed="{}"/><a:stretch><a:fillRect/></a:stretch></p:blipFill><p:spPr>{}{RECTANGLE}</p:spPr></p:pic>"#,
            self.name("Picture", caption),
            self.related.picture(self.document, index, "../"),
            frame("a", place)
        );
        if !caption.is_empty() {
            let runs = self.runs(&words, Look { size: Some(13.0), colour: Some("accent3"), bold: false });
            xml += &self.text_box(
                Area { y: area.y + height + 6.0, height: under - 6.0, ..area },
                "",
                FLUSH,
                &centred(&runs),
            );
        }
        xml
    }

    /// An equation for PowerPoint, and one line of text for programs that have none.
    fn formula(&mut self, math: &Math, ems: (f32, f32), area: Area, body: f32) -> String {
        // LibreOffice stretches an equation to fill its box.
        let (width, height, size) = deck::formula_box(ems, body);
        let area =
            Area { x: area.x + (area.width - width) / 2.0, y: area.y + (area.height - height) / 2.0, width, height };
        let font = format!(r#"<a:rPr sz="{}"><a:latin typeface="Cambria Math"/></a:rPr>"#, hundredths(size));
        let equation = format!("<a14:m><m:oMathPara>{}</m:oMathPara></a14:m>", omml::equation(math, &font));
        let line = self.runs(&math.linear(), Look { size: Some(size), ..Look::default() });
        let [equation, line] = [equation, line]
            .map(|runs| self.text_box(area, "", r#"<a:bodyPr wrap="none" anchor="ctr"/>"#, &centred(&runs)));
        format!(
            r#"<mc:AlternateContent><mc:Choice xmlns:a14="http://schemas.microsoft.com/office/drawing/2010/main" Requires="a14">{equation}</mc:Choice><mc:Fallback>{line}</mc:Fallback></mc:AlternateContent>"#
        )
    }

    fn runs(&mut self, text: &[Span], look: Look) -> String {
        let run = |span: &Span| match &span.content {
            Content::Words(words) => self.run(words, span, look),
            Content::Math(math) => self.runs(&math.linear(), look),
            Content::Citation(number) => {
                let raised = Span { style: Style { raised: true, ..Style::default() }, ..Span::words("") };
                self.run(&format!("[{number}]"), &raised, look)
            }
            Content::Break => "<a:br/>".into(),
        };
        text.iter().map(run).collect()
    }

    fn run(&mut self, words: &str, Span { style, link, .. }: &Span, look: Look) -> String {
        let settings = [
            (style.bold || look.bold, r#" b="1""#),
            (style.italic, r#" i="1""#),
            (style.struck, r#" strike="sngStrike""#),
            (style.raised, r#" baseline="30000""#),
            (style.lowered && !style.raised, r#" baseline="-25000""#),
        ];
        let mut settings: String = settings.iter().filter(|setting| setting.0).map(|setting| setting.1).collect();
        settings.extend(look.size.map(|size| format!(r#" sz="{}""#, hundredths(size))));
        let mut inner = look.colour.map(fill).unwrap_or_default();
        inner.extend(style.code.then_some(r#"<a:latin typeface="Consolas"/>"#));
        inner.extend(
            link.as_ref().map(|link| format!(r#"<a:hlinkClick r:id="{}"/>"#, self.related.add("hyperlink", link))),
        );
        let language = if words.contains(is_cjk) { "zh-CN" } else { "en-US" };
        format!(r#"<a:r><a:rPr lang="{language}"{settings}>{inner}</a:rPr><a:t>{}</a:t></a:r>"#, escape(words))
    }
}

fn hundredths(points: f32) -> i32 {
    (points * 100.0) as i32
}

fn fill(colour: &str) -> String {
    format!(r#"<a:solidFill><a:schemeClr val="{colour}"/></a:solidFill>"#)
}

fn centred(runs: &str) -> String {
    format!(r#"<a:p><a:pPr algn="ctr"/>{runs}</a:p>"#)
}

fn frame(prefix: &str, area: Area) -> String {
    let [x, y, width, height] = [area.x, area.y, area.width, area.height].map(emu);
    format!(r#"<{prefix}:xfrm><a:off x="{x}" y="{y}"/><a:ext cx="{width}" cy="{height}"/></{prefix}:xfrm>"#)
}
