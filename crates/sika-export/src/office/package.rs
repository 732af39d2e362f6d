//! The zip file, with its list of types and the relationships between its parts.

use std::io::{self, Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::document::{Document, plain};
use crate::theme;
use crate::xml::escape;

const SCHEMAS: &str = "http://schemas.openxmlformats.org";
const NAMESPACES: [(&str, &str); 8] = [
    ("w", "wordprocessingml/2006/main"),
    ("p", "presentationml/2006/main"),
    ("a", "drawingml/2006/main"),
    ("wp", "drawingml/2006/wordprocessingDrawing"),
    ("pic", "drawingml/2006/picture"),
    ("r", "officeDocument/2006/relationships"),
    ("m", "officeDocument/2006/math"),
    ("mc", "markup-compatibility/2006"),
];

/// What one part refers to.
#[derive(Default)]
pub struct Relationships {
    xml: String,
    count: usize,
}

impl Relationships {
    pub fn of<const N: usize>(targets: [(&str, &str); N]) -> Self {
        let mut all = Self::default();
        for (kind, target) in targets {
            all.add(kind, target);
        }
        all
    }

    /// Gives its id.
    pub fn add(&mut self, kind: &str, target: &str) -> String {
        self.count += 1;
        let (id, mode) =
            (format!("rId{}", self.count), if kind == "hyperlink" { r#" TargetMode="External""# } else { "" });
        let family = if kind.starts_with("metadata/") { "package" } else { "officeDocument" };
        self.xml += &format!(
            r#"<Relationship Id="{id}" Type="{SCHEMAS}/{family}/2006/relationships/{kind}" Target="{}"{mode}/>"#,
            escape(target)
        );
        id
    }

    pub fn picture(&mut self, document: &Document, index: usize, folder: &str) -> String {
        self.add("image", &format!("{folder}media/image{index}.{}", document.pictures[index].extension()))
    }
}

pub struct Package {
    zip: ZipWriter<Cursor<Vec<u8>>>,
    types: String,
}

impl Package {
    /// Starts with the pictures and the properties. `main` is the path of the main part.
    pub fn new(document: &Document, main: &str) -> io::Result<Self> {
        let core = r#"<Override PartName="/docProps/core.xml" ContentType="application/vnd.openxmlformats-package.core-properties+xml"/>"#;
        let mut package = Self { zip: ZipWriter::new(Cursor::default()), types: core.into() };
        package.relate(
            "",
            Relationships::of([("officeDocument", main), ("metadata/core-properties", "docProps/core.xml")]),
        )?;
        let properties = format!(
            r#"<cp:coreProperties xmlns:cp="{SCHEMAS}/package/2006/metadata/core-properties" xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>{}</dc:title></cp:coreProperties>"#,
            escape(&plain(&document.title))
        );
        package.xml("docProps/core.xml", &properties)?;
        let folder = main.split('/').next().unwrap_or_default();
        for (index, picture) in document.pictures.iter().enumerate() {
            let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
            package.zip.start_file(format!("{folder}/media/image{index}.{}", picture.extension()), stored)?;
            package.zip.write_all(&picture.bytes)?;
        }
        Ok(package)
    }

    /// `root` is the name of the outermost element, then any attributes that it has.
    pub fn part(&mut self, path: &str, kind: &str, root: &str, body: &str, related: Relationships) -> io::Result<()> {
        self.types += &format!(
            r#"<Override PartName="/{path}" ContentType="application/vnd.openxmlformats-officedocument.{kind}+xml"/>"#
        );
        let foreign = if path.starts_with("word/") { ["p", "mc"] } else { ["w", "wp"] };
        let own = NAMESPACES.iter().filter(|(prefix, _)| !foreign.contains(prefix));
        let namespaces: String = own.map(|(prefix, name)| format!(r#" xmlns:{prefix}="{SCHEMAS}/{name}""#)).collect();
        self.xml(path, &format!("<{root}{namespaces}>{body}</{}>", root.split(' ').next().unwrap_or(root)))?;
        if related.count > 0 { self.relate(path, related) } else { Ok(()) }
    }

    pub fn theme(&mut self, path: &str) -> io::Result<()> {
        self.part(
            path,
            "theme",
            r#"a:theme name="Sika""#,
            &template(include_str!("parts/theme.xml")),
            Relationships::default(),
        )
    }

    pub fn finish(mut self) -> io::Result<Vec<u8>> {
        let relationships = "application/vnd.openxmlformats-package.relationships+xml";
        let usual = [("rels", relationships), ("xml", "application/xml"), ("png", "image/png"), ("jpeg", "image/jpeg")];
        let usual = usual
            .map(|(extension, kind)| format!(r#"<Default Extension="{extension}" ContentType="{kind}"/>"#))
            .concat();
        let types = format!(r#"<Types xmlns="{SCHEMAS}/package/2006/content-types">{usual}{}</Types>"#, self.types);
        self.xml("[Content_Types].xml", &types)?;
        Ok(self.zip.finish()?.into_inner())
    }

    fn relate(&mut self, path: &str, related: Relationships) -> io::Result<()> {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let xml =
            format!(r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{}</Relationships>"#, related.xml);
        self.xml(&format!("{folder}_rels/{name}.rels"), &xml)
    }

    fn xml(&mut self, path: &str, xml: &str) -> io::Result<()> {
        self.zip.start_file(path, SimpleFileOptions::default())?;
        write!(self.zip, "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n{xml}")
    }
}

/// One of the files in `parts`, with its colours and without its indentation.
pub fn template(xml: &str) -> String {
    theme::paint(&xml.lines().map(str::trim).collect::<String>())
}
