//! A Word document whose look is all in named styles, so that it can be restyled.

use std::io;

use super::package::{Package, Relationships, template};
use super::{emu, omml};
use crate::document::{Block, Content, Document, Marker, Placed, Span, is_cjk};
use crate::table::Table;
use crate::xml::escape;

/// In points, on A4 with margins of an inch.
const WIDTH: f32 = 451.3;
const INDENT: f32 = 21.0;
const MATH_FONT: &str = r#"<w:rPr><w:rFonts w:ascii="Cambria Math" w:hAnsi="Cambria Math"/></w:rPr>"#;

pub fn docx(document: &Document) -> io::Result<Vec<u8>> {
    let parts = ["footer", "styles", "numbering", "settings"];
    let mut writer =
        Writer { document, related: Relationships::default(), lists: Vec::new(), open: [0; 10], drawings: 0 };
    parts.iter().for_each(|name| drop(writer.related.add(name, &format!("{name}.xml"))));
    let body = writer.body();
    let line = if document.is_chinese { "360" } else { "300" };
    let styles = template(include_str!("parts/styles.xml")).replace("@LINE@", line);
    let settings = r#"<w:characterSpacingControl w:val="compressPunctuation"/><w:compat><w:compatSetting w:name="compatibilityMode" w:uri="http://schemas.microsoft.com/office/word" w:val="15"/></w:compat>"#;
    let footer = r#"<w:p><w:pPr><w:pStyle w:val="Footer"/></w:pPr><w:fldSimple w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple></w:p>"#;
    let mut package = Package::new(document, "word/document.xml")?;
    for (name, xml) in parts.into_iter().zip([footer, &styles, &numbering(&writer.lists), settings]) {
        let root = format!("w:{}", name.replace("footer", "ftr"));
        package.part(
            &format!("word/{name}.xml"),
            &format!("wordprocessingml.{name}"),
            &root,
            xml,
            Relationships::default(),
        )?;
    }
    package.part("word/document.xml", "wordprocessingml.document.main", "w:document", &body, writer.related)?;
    package.finish()
}

struct Writer<'a> {
    document: &'a Document,
    related: Relationships,
    /// The level and first number of each numbered list.
    lists: Vec<(usize, u64)>,
    /// For each level, the id of the numbered list that is under way.
    open: [usize; 10],
    drawings: usize,
}

impl Writer<'_> {
    fn body(&mut self) -> String {
        let Document { title, subtitle, byline, .. } = self.document;
        let mut xml = if title.is_empty() { String::new() } else { paragraph("Title", "", &self.runs(title)) };
        for (style, words) in
            [("Subtitle", subtitle), ("Byline", byline)].into_iter().filter(|(_, words)| !words.is_empty())
        {
            xml += &paragraph(style, "", &self.runs(&[Span::words(words)]));
        }
        xml.extend(self.document.flat().iter().map(|placed| self.block(placed)));
        let page = r#"<w:footerReference w:type="default" r:id="rId1"/><w:pgSz w:w="11906" w:h="16838"/><w:pgMar w:top="1440" w:right="1440" w:bottom="1440" w:left="1440" w:header="720" w:footer="720" w:gutter="0"/>"#;
        format!("<w:body>{xml}<w:sectPr>{page}</w:sectPr></w:body>")
    }

    fn block(&mut self, placed: &Placed) -> String {
        let left = INDENT * placed.depth as f32;
        let indent = if left > 0.0 { format!(r#"<w:ind w:left="{}"/>"#, twips(left)) } else { String::new() };
        match placed.block {
            Block::Heading(level, text) => paragraph(&format!("Heading{}", level.min(&4)), "", &self.runs(text)),
            Block::Paragraph(text) => {
                let place = placed.marker.map_or(indent, |marker| self.number(marker, placed.depth - 1));
                let style = if placed.quoted {
                    "Quote"
                } else if placed.depth > 0 {
                    "ListParagraph"
                } else {
                    "BodyText"
                };
                paragraph(style, &place, &self.runs(text))
            }
            Block::Code(code) => {
                let lines: Vec<String> = code.split('\n').map(|line| run("", line)).collect();
                paragraph("Code", &indent, &lines.join("<w:r><w:br/></w:r>"))
            }
            Block::Table(table) => self.table(table, left) + &paragraph("AfterTable", "", ""),
            Block::Figure(index, caption) if caption.is_empty() => {
                paragraph("Figure", r#"<w:keepNext w:val="0"/>"#, &self.drawing(*index, ""))
            }
            Block::Figure(index, caption) => {
                paragraph("Figure", "", &self.drawing(*index, caption)) + &paragraph("Caption", "", &run("", caption))
            }
            Block::Formula(math) => {
                paragraph("Formula", "", &format!("<m:oMathPara>{}</m:oMathPara>", omml::equation(math, MATH_FONT)))
            }
            Block::Rule => paragraph("Rule", "", ""),
            Block::Reference(number, entry) => {
                let mark = format!(
                    r#"<w:bookmarkStart w:id="{number}" w:name="ref_{number}"/><w:bookmarkEnd w:id="{number}"/>"#
                );
                let label = run("", &format!("[{number}]"));
                paragraph("Bibliography", "", &format!("{mark}{label}<w:r><w:tab/></w:r>{}", self.runs(entry)))
            }
            Block::Notes(_) | Block::Quote(_) | Block::List(..) => String::new(),
        }
    }

    fn number(&mut self, marker: Marker, level: usize) -> String {
        if let Marker::Number { first, this } = marker
            && first == this
        {
            self.lists.push((level, first));
            self.open[level] = self.lists.len() + 1;
        }
        let id = if marker == Marker::Bullet { 1 } else { self.open[level] };
        format!(r#"<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{id}"/></w:numPr>"#)
    }

    fn table(&mut self, table: &Table, left: f32) -> String {
        let size = 9.5 * table.shrink((WIDTH - left) / 9.5);
        let widths: Vec<i32> = table.widths((WIDTH - left) / size).iter().map(|ems| twips(ems * size)).collect();
        let small = if size < 9.5 { format!(r#"<w:sz w:val="{}"/>"#, (size * 2.0) as u32) } else { String::new() };
        let mut xml = format!(
            r#"<w:tbl><w:tblPr><w:tblStyle w:val="Report"/><w:tblW w:w="{}" w:type="dxa"/><w:tblInd w:w="{}" w:type="dxa"/><w:tblLayout w:type="fixed"/><w:tblLook w:val="0620" w:firstRow="1"/></w:tblPr><w:tblGrid>{}</w:tblGrid>"#,
            widths.iter().sum::<i32>(),
            twips(left),
            widths.iter().map(|width| format!(r#"<w:gridCol w:w="{width}"/>"#)).collect::<String>()
        );
        for (index, row) in table.rows.iter().enumerate() {
            // A row that may not split is cut off if it is taller than a page.
            let is_short = row.iter().all(|cell| crate::document::plain(cell).len() < 300);
            let (style, repeats) = if index == 0 { ("TableHeading", "<w:tblHeader/>") } else { ("TableText", "") };
            xml += &format!("<w:tr><w:trPr>{}{repeats}</w:trPr>", if is_short { "<w:cantSplit/>" } else { "" });
            for ((cell, align), width) in row.iter().zip(&table.columns).zip(&widths) {
                let align = format!(r#"<w:jc w:val="{}"/>"#, ["left", "center", "right"][*align as usize]);
                let runs: String = cell.iter().map(|span| self.span(span, &small)).collect();
                xml += &format!(
                    r#"<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/></w:tcPr>{}</w:tc>"#,
                    paragraph(style, &align, &runs)
                );
            }
            xml += "</w:tr>";
        }
        xml + "</w:tbl>"
    }

    fn drawing(&mut self, index: usize, caption: &str) -> String {
        let (width, height) = self.document.pictures[index].fit(WIDTH, 345.0, 0.75);
        self.drawings += 1;
        let size = format!(r#"cx="{}" cy="{}""#, emu(width), emu(height));
        let name = format!(r#"id="{0}" name="Picture {0}" descr="{1}""#, self.drawings, escape(caption));
        format!(
            r#"<w:r><w:drawing><wp:inline distT="0" distB="0" distL="0" distR="0"><wp:extent {size}/><wp:docPr {name}/><a:graphic><a:graphicData uri="http://schemas.openxmlformats.org/drawingml/2006/picture"><pic:pic><pic:nvPicPr><pic:cNvPr {name}/><pic:cNvPicPr/></pic:nvPicPr><pic:blipFill><a:blip r:embed="{}"/><a:stretch><a:fillRect/></a:stretch></pic:blipFill><pic:spPr><a:xfrm><a:off x="0" y="0"/><a:ext {size}/></a:xfrm><a:prstGeom prst="rect"><a:avLst/></a:prstGeom></pic:spPr></pic:pic></a:graphicData></a:graphic></wp:inline></w:drawing></w:r>"#,
            self.related.picture(self.document, index, "")
        )
    }

    fn runs(&mut self, text: &[Span]) -> String {
        text.iter().map(|span| self.span(span, "")).collect()
    }

    fn span(&mut self, Span { content, style, link }: &Span, size: &str) -> String {
        let words = match content {
            Content::Words(words) => words,
            Content::Math(math) => return omml::equation(math, MATH_FONT),
            Content::Break => return "<w:r><w:br/></w:r>".into(),
            Content::Citation(number) => {
                let label = run(r#"<w:rStyle w:val="Citation"/>"#, &format!("[{number}]"));
                return format!(r#"<w:hyperlink w:anchor="ref_{number}">{label}</w:hyperlink>"#);
            }
        };
        // In the order that the schema demands.
        let settings = [
            (link.is_some(), r#"<w:rStyle w:val="Hyperlink"/>"#),
            (link.is_none() && style.code, r#"<w:rStyle w:val="InlineCode"/>"#),
            (words.contains(is_cjk), r#"<w:rFonts w:hint="eastAsia"/>"#),
            (style.bold, "<w:b/>"),
            (style.italic, "<w:i/>"),
            (style.struck, "<w:strike/>"),
            (true, size),
            (style.raised, r#"<w:vertAlign w:val="superscript"/>"#),
            (style.lowered && !style.raised, r#"<w:vertAlign w:val="subscript"/>"#),
        ];
        let run = run(&settings.iter().filter(|setting| setting.0).map(|setting| setting.1).collect::<String>(), words);
        link.iter().fold(run, |run, link| {
            format!(r#"<w:hyperlink r:id="{}">{run}</w:hyperlink>"#, self.related.add("hyperlink", link))
        })
    }
}

fn twips(points: f32) -> i32 {
    (points * 20.0) as i32
}

fn paragraph(style: &str, settings: &str, runs: &str) -> String {
    format!(r#"<w:p><w:pPr><w:pStyle w:val="{style}"/>{settings}</w:pPr>{runs}</w:p>"#)
}

fn run(settings: &str, words: &str) -> String {
    format!(r#"<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{}</w:t></w:r>"#, escape(words))
}

/// List 1 is all bullets. Each numbered list has an id of its own, so that it counts from its start.
fn numbering(lists: &[(usize, u64)]) -> String {
    let mut xml = String::new();
    for (id, kind) in ["bullet", "decimal"].into_iter().enumerate() {
        xml += &format!(r#"<w:abstractNum w:abstractNumId="{id}">"#);
        for level in 0..9 {
            let label = if id == 0 { ["•", "–"][level % 2].into() } else { format!("%{}.", level + 1) };
            xml += &format!(
                r#"<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{kind}"/><w:lvlText w:val="{label}"/><w:lvlJc w:val="left"/><w:pPr><w:ind w:left="{}" w:hanging="{}"/></w:pPr></w:lvl>"#,
                twips(INDENT * (level + 1) as f32),
                twips(INDENT - 4.0)
            );
        }
        xml += "</w:abstractNum>";
    }
    xml += r#"<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>"#;
    xml.extend((2..).zip(lists).map(|(id, (level, first))| {
        format!(r#"<w:num w:numId="{id}"><w:abstractNumId w:val="1"/><w:lvlOverride w:ilvl="{level}"><w:startOverride w:val="{first}"/></w:lvlOverride></w:num>"#)
    }));
    xml
}
