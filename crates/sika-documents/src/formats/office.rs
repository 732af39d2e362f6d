//! Office files and EPUB. `anydoc` reads them, apart from the common kinds of workbook.

use anydoc::{ConvertError, Format};

use super::{sheets, slides};
use crate::{Document, Error};

pub fn convert(bytes: &[u8]) -> Result<Document, Error> {
    let markdown = match Format::from_bytes(bytes) {
        Some(Format::Excel) => sheets::convert(bytes)?.map_or_else(|| read(bytes, Format::Excel), Ok)?,
        Some(Format::Pptx) => slides::convert(bytes)?,
        Some(format) => read(bytes, format)?,
        None => return Err(why_unknown(bytes)),
    };
    Ok(Document::new(markdown))
}

pub fn read(bytes: &[u8], format: Format) -> Result<String, Error> {
    anydoc::to_markdown_bytes(bytes, format).map_err(|error| match error {
        ConvertError::Encrypted => Error::Encrypted,
        ConvertError::ResourceLimit { detail, .. } => Error::TooComplex(detail),
        other => Error::damaged(other),
    })
}

fn why_unknown(bytes: &[u8]) -> Error {
    let file = std::io::Cursor::new(bytes);
    if bytes.starts_with(b"PK") {
        return zip::ZipArchive::new(file).map_or_else(Error::damaged, |_| Error::Unsupported);
    }
    match cfb::CompoundFile::open(file) {
        Ok(container) if container.exists("EncryptedPackage") => Error::Encrypted,
        Ok(_) => Error::Unsupported,
        Err(error) => Error::damaged(error),
    }
}
