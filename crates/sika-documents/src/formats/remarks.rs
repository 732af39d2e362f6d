//! Text that stands beside the body of a Word document or the cells of a sheet: comments, headers,
//! footers and text boxes.

use std::io;

use super::one_line;
use super::package::{Item, Package};

/// One line for each remark that `part` refers to. Repeats are left out.
pub fn of(package: &mut Package, part: &str) -> io::Result<String> {
    let mut lines: Vec<String> = Vec::new();
    for link in package.links(part)? {
        let label = match link.kind.as_str() {
            "comments" => "Comment",
            "header" => "Page header",
            "footer" => "Page footer",
            "drawing" => "Text box",
            _ => continue,
        };
        if package.has(&link.path) {
            lines.extend(read(package, &link.path, label)?);
        }
    }
    let mut seen = std::collections::HashSet::new();
    Ok(lines.iter().filter(|&line| seen.insert(line)).flat_map(|line| [line, "\n\n"]).collect())
}

fn read(package: &mut Package, path: &str, label: &str) -> io::Result<Vec<String>> {
    let (mut lines, mut about, mut text) = (Vec::new(), String::new(), String::new());
    let (mut in_text, mut in_fallback) = (false, false);
    package.read(path, |item| match item {
        Item::Open(b"comment", tag) => {
            let cell = tag.get("ref").map(|cell| format!(" on {cell}"));
            about = cell.or_else(|| Some(format!(" by {}", one_line(&tag.get("author")?)))).unwrap_or_default();
        }
        // The same content once more, for older programs.
        Item::Open(b"Fallback", _) => in_fallback = true,
        Item::Close(b"Fallback") => in_fallback = false,
        Item::Open(b"t", _) => in_text = !in_fallback,
        Item::Close(b"t") => in_text = false,
        Item::Text(piece) if in_text => text.push_str(piece),
        Item::Close(b"p" | b"br" | b"tab") => text.push(' '),
        Item::Close(b"comment" | b"hdr" | b"ftr" | b"txBody") => {
            // A bare page number says nothing.
            if label == "Comment" || text.contains(char::is_alphabetic) {
                lines.push(format!("{label}{about}: {}", one_line(&text)));
            }
            text.clear();
        }
        _ => {}
    })?;
    Ok(lines)
}
