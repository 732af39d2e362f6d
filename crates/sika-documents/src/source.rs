//! What there is to convert, and which kind of file it is. Content decides ahead of the name, since
//! many systems export HTML or tab-separated text under the name of an Office file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::encoding::{declared, decode, encoding_of};

/// The largest file that is converted.
pub const MAX_BYTES: u64 = 256 << 20;
/// How much of a file's start [`Kind::of`] needs.
pub const HEAD_BYTES: usize = 1024;

const OLE_MAGIC: &[u8] = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    Pdf,
    /// Word, PowerPoint, Excel, OpenDocument, RTF or EPUB.
    Office,
    Html,
    /// Values between commas, semicolons, tabs or bars.
    Csv,
    /// Anything else: plain text, or a binary file that will be refused.
    Other,
}

impl Kind {
    /// From a file's name, which may be empty, and its first [`HEAD_BYTES`].
    pub fn of(name: &str, head: &[u8]) -> Self {
        let head = &head[..head.len().min(HEAD_BYTES)];
        let holds = |part: &str| head.windows(part.len()).any(|window| window == part.as_bytes());
        let extension = name.rsplit_once('.').map_or(String::new(), |(_, end)| end.to_ascii_lowercase());
        let office_name = extension != "csv" && anydoc::Format::from_extension(&extension).is_some();
        let office_parts = ["[Content_Types].xml", "_rels/", "docProps/", "mimetypeapplication/"];
        let start = UTF_8.decode(head).0.trim_start().to_ascii_lowercase();
        let is_xml = start.starts_with("<?xml") && !start.contains("<html");
        let html_start = ["<!doctype html", "<html"].iter().any(|tag| start.starts_with(tag));
        match extension.as_str() {
            _ if head.starts_with(OLE_MAGIC) || head.starts_with(b"{\\rtf") => Self::Office,
            _ if head.starts_with(b"PK\x03\x04") && (office_name || office_parts.into_iter().any(holds)) => {
                Self::Office
            }
            _ if head.starts_with(b"%PDF-") || (extension == "pdf" && holds("%PDF-")) => Self::Pdf,
            "html" | "htm" | "xhtml" => Self::Html,
            _ if office_name && is_xml_workbook(head) => Self::Office,
            _ if office_name && is_xml => Self::Other,
            _ if office_name && start.starts_with('<') || html_start && extension.is_empty() => Self::Html,
            "csv" | "tsv" | "xls" | "xlsx" => Self::Csv,
            _ => Self::Other,
        }
    }
}

pub(crate) fn is_xml_workbook(bytes: &[u8]) -> bool {
    let start = UTF_8.decode(&bytes[..bytes.len().min(HEAD_BYTES)]).0;
    start.trim_start().starts_with('<')
        && start.contains("Workbook")
        && !start.contains("<html")
        && start.contains("urn:schemas-microsoft-com:office:spreadsheet")
}

/// A file's bytes, and what is known about them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Source {
    #[serde(skip)]
    pub(crate) bytes: Vec<u8>,
    pub(crate) kind: Kind,
    pub(crate) media_type: String,
    pub(crate) base_url: Option<String>,
    pub(crate) main_text: bool,
}

impl Source {
    /// `name` is a file's name or path, and may be empty.
    pub fn new(name: &str, bytes: Vec<u8>) -> Self {
        Self { kind: Kind::of(name, &bytes), bytes, media_type: String::new(), base_url: None, main_text: false }
    }

    /// Refuses a file that is too large without reading it.
    pub fn read(name: &str, file: &File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        if length > MAX_BYTES {
            return Err(io::Error::other(Error::TooLarge));
        }
        let mut bytes = Vec::with_capacity(length as usize);
        file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        Ok(Self::new(name, bytes))
    }

    /// Takes account of a `Content-Type`, with its `charset`.
    pub fn media_type(mut self, media_type: &str) -> Self {
        self.media_type = media_type.to_ascii_lowercase();
        let name = match self.media_type.split(';').next().unwrap_or_default().trim() {
            "text/html" | "application/xhtml+xml" => ".html",
            "text/csv" | "text/tab-separated-values" => ".csv",
            "application/pdf" => ".pdf",
            other if other.contains("officedocument") || other.contains("epub") => ".docx",
            _ => return self,
        };
        self.kind = Kind::of(name, &self.bytes);
        self
    }

    /// The address against which the links of an HTML page are resolved.
    pub fn base_url(self, url: &str) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// Whether to leave out what surrounds the main text of an HTML page.
    pub fn main_text(self, main_text: bool) -> Self {
        Self { main_text, ..self }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The bytes as text, in whatever encoding they are.
    pub fn text(&self) -> Result<Cow<'_, str>, Error> {
        decode(&self.bytes, self.encoding().0)
    }

    pub(crate) fn encoding(&self) -> (&'static Encoding, bool) {
        let in_page = || declared(&self.bytes).filter(|_| self.kind == Kind::Html);
        encoding_of(&self.bytes, declared(self.media_type.as_bytes()).or_else(in_page))
    }
}
