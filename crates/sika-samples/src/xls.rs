//! Workbooks of Excel 97: BIFF8 records in an OLE container.

use std::io::{Cursor, Write};

use crate::Sheet;
use crate::office::{Shared, Stored};

const MAX_RECORD_BYTES: usize = 8224;

/// A container with one stream.
pub fn ole(name: &str, content: &[u8]) -> Vec<u8> {
    let write = || {
        let mut container = cfb::CompoundFile::create_with_version(cfb::Version::V3, Cursor::new(Vec::new()))?;
        container.create_stream(name)?.write_all(content)?;
        container.flush().map(|()| container.into_inner().into_inner())
    };
    write().expect("it is written to memory")
}

pub fn xls(sheets: &[Sheet]) -> Vec<u8> {
    let (mut shared, end) = (Shared::default(), record(0x000A, &[]));
    let start = |kind| record(0x0809, &words(&[0x0600, kind, 0, 1997, 0, 0, 0, 0]));
    let bodies: Vec<_> =
        sheets.iter().map(|sheet| [start(0x10), cells(sheet, &mut shared), end.clone()].concat()).collect();

    let mut book = start(0x05);
    for (id, code) in shared.styles.iter().filter_map(|&(id, code)| Some((id, code?))) {
        book.extend(record(0x041E, &[words(&[id, length(code)]), characters(code)].concat()));
    }
    for id in std::iter::once(0).chain(shared.styles.iter().map(|style| style.0)) {
        book.extend(record(0x00E0, &words(&[0, id, 0, 0, 0, 0, 0, 0, 0, 0])));
    }
    let listing = |name: &str, at: usize| {
        record(0x0085, &[&(at as u32).to_le_bytes()[..], &[0, 0, length(name) as u8], &characters(name)].concat())
    };
    let rest = [strings(&shared.strings), end].concat();
    let mut at = book.len() + sheets.iter().map(|(name, _)| listing(name, 0).len()).sum::<usize>() + rest.len();
    for ((name, _), body) in sheets.iter().zip(&bodies) {
        book.extend(listing(name, at));
        at += body.len();
    }
    ole("Workbook", &[book, rest, bodies.concat()].concat())
}

fn cells((_, rows): &Sheet, shared: &mut Shared) -> Vec<u8> {
    let placed = rows.iter().zip(0..).flat_map(|(cells, row)| cells.iter().zip(0..).map(move |cell| (row, cell)));
    let records = placed.flat_map(|(row, (cell, column))| match shared.store(cell) {
        Stored::String(index) => record(0x00FD, &words(&[row, column, 0, index as u16, (index >> 16) as u16])),
        Stored::Number(number, style) => {
            record(0x0203, &[words(&[row, column, style as u16]), number.to_le_bytes().into()].concat())
        }
    });
    records.collect()
}

/// The shared strings. A string may break between two characters where a record is full.
fn strings(strings: &[String]) -> Vec<u8> {
    let (mut done, mut data) = (Vec::new(), (strings.len() as u32).to_le_bytes().repeat(2));
    let mut finish = |data: Vec<u8>| done.extend(record(if done.is_empty() { 0x00FC } else { 0x003C }, &data));
    for string in strings {
        if data.len() + 5 > MAX_RECORD_BYTES {
            finish(std::mem::take(&mut data));
        }
        data.extend([words(&[length(string)]), vec![1]].concat());
        for unit in string.encode_utf16() {
            if data.len() + 2 > MAX_RECORD_BYTES {
                finish(std::mem::replace(&mut data, vec![1]));
            }
            data.extend(unit.to_le_bytes());
        }
    }
    finish(data);
    done
}

fn record(kind: u16, data: &[u8]) -> Vec<u8> {
    [&words(&[kind, data.len() as u16]), data].concat()
}

fn words(words: &[u16]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn length(text: &str) -> u16 {
    text.encode_utf16().count() as u16
}

fn characters(text: &str) -> Vec<u8> {
    std::iter::once(1).chain(text.encode_utf16().flat_map(u16::to_le_bytes)).collect()
}
