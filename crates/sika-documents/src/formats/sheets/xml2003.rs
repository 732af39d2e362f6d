//! Workbooks as one XML file, the format of Excel 2003 that many web systems still export as `.xls`.

use std::collections::HashMap;
use std::io;

use super::Sheet;
use super::formats::Formats;
use crate::formats::package::{Item, Tag, read_xml};

pub fn read(xml: &str) -> io::Result<Vec<Sheet>> {
    let mut reader = Reader::default();
    reader.formats.add_style(0);
    read_xml(xml.as_bytes(), "the workbook", |item| reader.see(item))?;
    Ok(reader.sheets)
}

#[derive(Default)]
struct Reader {
    sheets: Vec<Sheet>,
    formats: Formats,
    /// From a style's name to its index in `formats`.
    styles: HashMap<String, usize>,
    /// The style being defined, or that of the current cell.
    style: String,
    /// These count from 1. The last is where the previous cell, which may be merged, ends.
    row: u32,
    column: u32,
    last_column: u32,
    /// The type and the text of the value being read.
    value: Option<(String, String)>,
}

impl Reader {
    fn see(&mut self, item: Item) {
        match item {
            Item::Open(b"Style", tag) => self.style = tag.text("ID"),
            Item::Open(b"NumberFormat", tag) => self.add_format(&tag),
            Item::Open(b"Worksheet", tag) => {
                self.row = 0;
                self.sheets.push(Sheet { name: tag.text("Name"), ..Sheet::default() });
            }
            Item::Open(b"Row", tag) => (self.row, self.last_column) = (tag.number("Index").unwrap_or(self.row + 1), 0),
            Item::Open(b"Cell", tag) => {
                self.column = tag.number("Index").unwrap_or(self.last_column.saturating_add(1));
                self.last_column = self.column.saturating_add(tag.number("MergeAcross").unwrap_or(0));
                self.style = tag.text("StyleID");
            }
            // The data of a comment has no type.
            Item::Open(b"Data", tag) => self.value = tag.get("Type").map(|kind| (kind.into(), String::new())),
            Item::Text(piece) => self.value.iter_mut().for_each(|(_, text)| text.push_str(piece)),
            Item::Close(b"Data") => self.end_value(),
            _ => {}
        }
    }

    fn add_format(&mut self, tag: &Tag) {
        let code = match tag.text("Format").as_str() {
            "Percent" => "0.00%".into(),
            "Fixed" => "0.00".into(),
            "Standard" | "Currency" | "Euro Currency" => "#,##0.00".into(),
            // Other names, such as `Scientific`, are no codes.
            name if !name.contains(['0', '#']) => return,
            code => code.to_owned(),
        };
        let id = 1000 + self.styles.len() as u32;
        self.formats.add_code(id, code);
        self.styles.insert(self.style.clone(), self.formats.add_style(id));
    }

    fn end_value(&mut self) {
        let (Some((kind, text)), Some(sheet)) = (self.value.take(), self.sheets.last_mut()) else { return };
        let shown = match (kind.as_str(), text.trim().parse::<f64>()) {
            ("Number", Ok(number)) => self.formats.show(number, self.styles.get(&self.style).copied().unwrap_or(0)),
            ("Boolean", Ok(number)) => if number == 0.0 { "FALSE" } else { "TRUE" }.into(),
            ("DateTime", _) => text.trim_end_matches(".000").trim_end_matches("T00:00:00").replace('T', " "),
            _ => text,
        };
        sheet.table.set(self.row, self.column, &shown);
    }
}
