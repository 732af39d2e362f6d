//! A PowerPoint file: a master with three layouts, the slides, and their notes.

use std::io;

use super::deck::{self, Slide};
use super::package::{Package, Relationships, template};
use super::shapes::Shapes;
use crate::document::Document;

/// In the order of [`deck::Layout`].
const LAYOUTS: [(&str, &str); 3] = [
    ("title", include_str!("parts/cover.xml")),
    ("secHead", include_str!("parts/section.xml")),
    ("obj", include_str!("parts/content.xml")),
];
const GROUP: &str = r#"<p:nvGrpSpPr><p:cNvPr id="1" name=""/><p:cNvGrpSpPr/><p:nvPr/></p:nvGrpSpPr><p:grpSpPr/>"#;
const COLOURS: &str = r#"<p:clrMap bg1="lt1" tx1="dk1" bg2="lt2" tx2="dk2" accent1="accent1" accent2="accent2" accent3="accent3" accent4="accent4" accent5="accent5" accent6="accent6" hlink="hlink" folHlink="folHlink"/>"#;
const NOTES_MASTER: (&str, &str) = ("notesMaster", "../notesMasters/notesMaster1.xml");

pub fn pptx(document: &Document) -> io::Result<Vec<u8>> {
    let mut package = Package::new(document, "ppt/presentation.xml")?;
    masters(&mut package)?;
    let mut related = Relationships::of([
        ("slideMaster", "slideMasters/slideMaster1.xml"),
        ("notesMaster", "notesMasters/notesMaster1.xml"),
        ("theme", "theme/theme1.xml"),
        ("presProps", "presProps.xml"),
    ]);
    let mut list = String::new();
    for (number, slide) in (1..).zip(deck::slides(document)) {
        add_slide(&mut package, document, &slide, number)?;
        let id = related.add("slide", &format!("slides/slide{number}.xml"));
        list += &format!(r#"<p:sldId id="{}" r:id="{id}"/>"#, 255 + number);
    }
    let body = format!(
        r#"<p:sldMasterIdLst><p:sldMasterId id="2147483648" r:id="rId1"/></p:sldMasterIdLst><p:notesMasterIdLst><p:notesMasterId r:id="rId2"/></p:notesMasterIdLst><p:sldIdLst>{list}</p:sldIdLst><p:sldSz cx="12192000" cy="6858000"/><p:notesSz cx="6858000" cy="9144000"/>"#
    );
    package.part("ppt/presProps.xml", "presentationml.presProps", "p:presentationPr", "", Relationships::default())?;
    package.part("ppt/presentation.xml", "presentationml.presentation.main", "p:presentation", &body, related)?;
    package.finish()
}

/// Parts of a kind are in a folder named for it.
fn add(
    package: &mut Package,
    kind: &str,
    number: usize,
    root: &str,
    body: &str,
    related: Relationships,
) -> io::Result<()> {
    package.part(&format!("ppt/{kind}s/{kind}{number}.xml"), &format!("presentationml.{kind}"), root, body, related)
}

fn masters(package: &mut Package) -> io::Result<()> {
    let filled = |xml| template(xml).replace("@GROUP@", GROUP).replace("@COLOURS@", COLOURS);
    let mut related = Relationships::default();
    for (number, (kind, xml)) in (1..).zip(LAYOUTS) {
        let root = format!(r#"p:sldLayout type="{kind}" showMasterSp="{}""#, u8::from(kind == "obj"));
        let master = Relationships::of([("slideMaster", "../slideMasters/slideMaster1.xml")]);
        add(package, "slideLayout", number, &root, &filled(xml), master)?;
        related.add("slideLayout", &format!("../slideLayouts/slideLayout{number}.xml"));
    }
    related.add("theme", "../theme/theme1.xml");
    add(package, "slideMaster", 1, "p:sldMaster", &filled(include_str!("parts/master.xml")), related)?;
    let theme = Relationships::of([("theme", "../theme/theme2.xml")]);
    add(package, "notesMaster", 1, "p:notesMaster", &filled(include_str!("parts/notes.xml")), theme)?;
    package.theme("ppt/theme/theme1.xml")?;
    package.theme("ppt/theme/theme2.xml")
}

fn add_slide(package: &mut Package, document: &Document, slide: &Slide, number: usize) -> io::Result<()> {
    let tree = |shapes: String| format!("<p:cSld><p:spTree>{GROUP}{shapes}</p:spTree></p:cSld>");
    let layout = format!("../slideLayouts/slideLayout{}.xml", slide.layout as usize + 1);
    let mut shapes = Shapes { document, related: Relationships::of([("slideLayout", &layout)]), count: 0 };
    if !slide.notes.is_empty() {
        let related = Relationships::of([NOTES_MASTER, ("slide", &format!("../slides/slide{number}.xml"))]);
        add(package, "notesSlide", number, "p:notes", &tree(shapes.notes(&slide.notes)), related)?;
        shapes.related.add("notesSlide", &format!("../notesSlides/notesSlide{number}.xml"));
    }
    let body = tree(shapes.slide(slide, number));
    add(package, "slide", number, "p:sld", &body, shapes.related)
}
