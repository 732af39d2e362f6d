//! PDF, with fonts that every reader knows and that need no embedding.

pub enum Page {
    /// A heading, then lines of text.
    Text(String, Vec<String>),
    /// Rows of cells in a ruled grid.
    Table(Vec<Vec<String>>),
    /// Pieces of text at `x` and `y`, in this order, and rectangles as `x y width height`.
    Placed(Vec<(&'static str, usize, usize)>, Vec<[usize; 4]>),
    /// A picture that fills the page.
    Scan,
    /// The same, with the invisible text that OCR adds.
    RecognisedScan(String),
    /// The same, with visible text on top.
    Poster(String),
}

const RESOURCES: &str = "/Resources << /Font << /Latin 3 0 R /Chinese 4 0 R >>";
const PICTURE: &str = "q 612 0 0 792 0 0 cm /Picture Do Q\n";

pub fn pdf(title: &str, pages: &[Page]) -> Vec<u8> {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 7 + 2 * page)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".into(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>".into(),
        "<< /Type /Font /Subtype /Type0 /BaseFont /STSong-Light /Encoding /UniGB-UCS2-H /DescendantFonts [<< /Type /Font \
         /Subtype /CIDFontType0 /BaseFont /STSong-Light /CIDSystemInfo << /Registry (Adobe) /Ordering (GB1) \
         /Supplement 2 >> /DW 1000 >>] >>"
            .into(),
        stream(
            "/Subtype /Image /Width 1000 /Height 1000 /ColorSpace /DeviceGray /BitsPerComponent 1",
            &"U".repeat(125_000),
        ),
        format!("<< /Title <FEFF{}> >>", utf16(title)),
    ];
    for content in pages.iter().map(content) {
        let picture = if content.contains(PICTURE) { "/XObject << /Picture 5 0 R >>" } else { "" };
        let rest = format!("{RESOURCES} {picture} >> /Contents {} 0 R", objects.len() + 2);
        objects
            .extend([format!("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] {rest} >>"), stream("", &content)]);
    }
    let (mut file, mut offsets) = (String::from("%PDF-1.4\n"), String::new());
    for (object, number) in objects.iter().zip(1..) {
        offsets += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let (size, start) = (objects.len() + 1, file.len());
    let trailer = format!("trailer\n<< /Size {size} /Root 1 0 R /Info 6 0 R >>\nstartxref\n{start}\n%%EOF\n");
    format!("{file}xref\n0 {size}\n0000000000 65535 f \n{offsets}{trailer}").into()
}

fn content(page: &Page) -> String {
    match page {
        Page::Text(heading, lines) => {
            let lines: String = lines.iter().zip(0..).map(|(line, row)| text(line, 11, 72, 690 - 14 * row)).collect();
            text(heading, 20, 72, 730) + &lines
        }
        Page::Table(rows) => {
            let cell =
                |value: &str, x: usize, y: usize| format!("{x} {y} 120 24 re S\n{}", text(value, 11, x + 6, y + 8));
            let row = |(cells, row): (&Vec<String>, usize)| -> String {
                cells.iter().zip(0..).map(|(value, column)| cell(value, 72 + 120 * column, 700 - 24 * row)).collect()
            };
            rows.iter().zip(0..).map(row).collect()
        }
        Page::Placed(pieces, boxes) => {
            let boxes = boxes.iter().map(|[x, y, width, height]| format!("{x} {y} {width} {height} re S\n"));
            boxes.chain(pieces.iter().map(|&(words, x, y)| text(words, 11, x, y))).collect()
        }
        Page::Scan => PICTURE.into(),
        Page::RecognisedScan(words) => format!("{PICTURE}{}", text(words, 11, 72, 700).replace("BT", "BT 3 Tr")),
        Page::Poster(words) => format!("{PICTURE}{}", text(words, 11, 72, 700)),
    }
}

fn text(words: &str, size: usize, x: usize, y: usize) -> String {
    let (font, string) =
        if words.is_ascii() { ("Latin", format!("({words})")) } else { ("Chinese", format!("<{}>", utf16(words))) };
    format!("BT /{font} {size} Tf {x} {y} Td {string} Tj ET\n")
}

fn utf16(text: &str) -> String {
    text.encode_utf16().map(|unit| format!("{unit:04X}")).collect()
}

fn stream(entries: &str, data: &str) -> String {
    format!("<< {entries} /Length {} >>\nstream\n{data}\nendstream", data.len())
}
