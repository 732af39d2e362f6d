//! PowerPoint. `anydoc` runs the slides together, so it is given a copy in which each slide starts
//! with a marker, and the markers in its output become the slides' numbers.

use std::io::{self, Cursor, Read, Write};

use anydoc::Format;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::office;
use crate::{Error, Place};

const MARKER: &str = "SlideStart7f3c9e1b5a";

pub fn convert(bytes: &[u8]) -> Result<String, Error> {
    let (marked, slides) = with_markers(bytes).map_err(Error::damaged)?;
    let (mut markdown, mut number, mut has_text) = (String::new(), 0, false);
    for line in office::read(&marked, Format::Pptx)?.lines() {
        if line.contains(MARKER) {
            number += 1;
            markdown.push_str(&Place::Slide(number).mark());
        } else {
            has_text |= !line.is_empty();
            markdown.push_str(line);
        }
        markdown.push('\n');
    }
    if number < slides {
        let unread = slides - number;
        markdown.insert_str(0, &format!("[{unread} of {slides} slides could not be read, and are not counted.]\n\n"));
    }
    if has_text { Ok(markdown) } else { Err(Error::NoText) }
}

/// The copy, and how many slides the presentation lists.
fn with_markers(bytes: &[u8]) -> io::Result<(Vec<u8>, usize)> {
    let (mut archive, mut slides) = (ZipArchive::new(Cursor::new(bytes))?, 0);
    let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..archive.len() {
        let mut part = archive.by_index(index)?;
        let (name, mut xml) = (part.name().to_owned(), Vec::new());
        // Pictures and films would only be unpacked to be thrown away.
        if !name.contains("/media/") {
            part.read_to_end(&mut xml)?;
        }
        if name.ends_with("/presentation.xml") {
            let xml = String::from_utf8_lossy(&xml);
            slides = xml.split("sldIdLst").nth(1).map_or(0, |list| list.matches("sldId ").count());
        } else if let Some(at) = name.contains("/slides/").then(|| start_of_shapes(&xml)).flatten() {
            xml.splice(at..at, marker_shape().into_bytes());
        }
        copy.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
        copy.write_all(&xml)?;
    }
    Ok((copy.finish()?.into_inner(), slides))
}

fn start_of_shapes(xml: &[u8]) -> Option<usize> {
    let tag = xml.windows(6).position(|window| window == b"spTree")?;
    Some(tag + xml[tag..].iter().position(|&byte| byte == b'>')? + 1)
}

fn marker_shape() -> String {
    const SCHEMAS: &str = "http://schemas.openxmlformats.org";
    format!(
        r#"<p:sp xmlns:p="{SCHEMAS}/presentationml/2006/main" xmlns:a="{SCHEMAS}/drawingml/2006/main"><p:txBody><a:p><a:r><a:t>{MARKER}</a:t></a:r></a:p></p:txBody></p:sp>"#
    )
}
