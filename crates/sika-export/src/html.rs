//! One web page that needs no other file and runs no script.

use base64::prelude::*;

use crate::document::{Block, Content, Document, Span, plain};
use crate::math::{Columns, Math, Role};
use crate::table::{Align, Table};
use crate::theme;
use crate::xml::escape;

pub fn write(document: &Document, name: &str) -> String {
    let title = if document.title.is_empty() { name.into() } else { plain(&document.title) };
    let header = [
        ("<h1>", text(&document.title), "</h1>"),
        ("<p class=\"subtitle\">", escape(&document.subtitle), "</p>"),
        ("<p>", escape(&document.byline), "</p>"),
    ];
    let header: String = header
        .iter()
        .filter(|part| !part.1.is_empty())
        .map(|(open, text, close)| format!("{open}{text}{close}"))
        .collect();
    format!(
        r#"<!doctype html>
<html lang="{}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{}</title>
<style>
{}</style>
{}
<main>
{}</main>
</html>
"#,
        document.language(),
        escape(&title),
        theme::paint(include_str!("page.css")),
        if header.is_empty() { header } else { format!("<header>{header}</header>") },
        blocks(document, &document.blocks),
    )
}

fn blocks(document: &Document, blocks: &[Block]) -> String {
    blocks.iter().map(|one| block(document, one) + "\n").collect()
}

fn block(document: &Document, block: &Block) -> String {
    match block {
        Block::Heading(level, heading) => format!("<h{0}>{1}</h{0}>", (level + 1).min(6), text(heading)),
        Block::Paragraph(paragraph) => format!("<p>{}</p>", text(paragraph)),
        Block::Quote(inner) => format!("<blockquote>{}</blockquote>", blocks(document, inner)),
        Block::List(first, items) => {
            let items: String = items.iter().map(|item| format!("<li>{}</li>", blocks(document, item))).collect();
            first.map_or_else(|| format!("<ul>{items}</ul>"), |first| format!("<ol start=\"{first}\">{items}</ol>"))
        }
        Block::Code(code) => format!("<pre><code>{}</code></pre>", escape(code)),
        Block::Table(table) => self::table(table),
        Block::Figure(index, caption) => {
            let (picture, caption) = (&document.pictures[*index], escape(caption));
            let address =
                format!("data:image/{};base64,{}", picture.extension(), BASE64_STANDARD.encode(&picture.bytes));
            format!("<figure><img alt=\"{caption}\" src=\"{address}\"><figcaption>{caption}</figcaption></figure>")
        }
        Block::Formula(math) => format!("<div class=\"wide\"><math display=\"block\">{}</math></div>", mathml(math)),
        Block::Rule => "<hr>".into(),
        Block::Notes(_) => String::new(),
        Block::Reference(number, entry) => {
            format!(
                "<p class=\"reference\" id=\"ref-{number}\"><span>[{number}]</span><span>{}</span></p>",
                text(entry)
            )
        }
    }
}

fn table(table: &Table) -> String {
    let row = |cells: &Vec<Vec<Span>>, tag: &str| {
        let cell = |(cell, align): (&Vec<Span>, &Align)| {
            let class = ["", " class=\"centre\"", " class=\"right\""][*align as usize];
            format!("<{tag}{class}>{}</{tag}>", text(cell))
        };
        format!("<tr>{}</tr>\n", cells.iter().zip(&table.columns).map(cell).collect::<String>())
    };
    // In per cent. Left to itself, a browser squeezes Chinese labels for the sake of prose.
    let column = |ems: &f32| format!("<col style=\"width:{:.0}%\">", ems / 46.0 * 100.0);
    let columns: String = table.widths(46.0).iter().map(column).collect();
    let body: String = table.rows[1..].iter().map(|cells| row(cells, "td")).collect();
    format!(
        "<div class=\"wide\"><table>{columns}<thead>{}</thead><tbody>{body}</tbody></table></div>",
        row(&table.rows[0], "th")
    )
}

fn text(text: &[Span]) -> String {
    let span = |Span { content, style, link }: &Span| {
        let mut html = match content {
            Content::Words(words) => escape(words),
            Content::Math(math) => format!("<math>{}</math>", mathml(math)),
            Content::Citation(number) => return format!("<sup><a href=\"#ref-{number}\">[{number}]</a></sup>"),
            Content::Break => return "<br>".into(),
        };
        let tags = ["code", "strong", "em", "del", "sup", "sub"];
        let used = [style.code, style.bold, style.italic, style.struck, style.raised, style.lowered];
        for (tag, _) in tags.into_iter().zip(used).filter(|(_, used)| *used) {
            html = format!("<{tag}>{html}</{tag}>");
        }
        link.iter().fold(html, |html, link| format!("<a href=\"{}\">{html}</a>", escape(link)))
    };
    text.iter().map(span).collect()
}

fn mathml(math: &Math) -> String {
    let fence =
        |fence: &Option<char>| fence.map(|c| format!("<mo>{}</mo>", escape(&c.to_string()))).unwrap_or_default();
    match math {
        Math::Symbol(symbol, role) => {
            let text = escape(symbol);
            match role {
                Role::Variable => format!("<mi>{text}</mi>"),
                Role::Function => format!("<mo lspace=\"0\" rspace=\".17em\" movablelimits=\"false\">{text}</mo>"),
                Role::Text => format!("<mtext>{}</mtext>", text.replace(' ', "\u{A0}")),
                Role::Ordinary if symbol.starts_with(char::is_alphanumeric) => format!("<mn>{text}</mn>"),
                Role::Ordinary | Role::Open => format!("<mo stretchy=\"false\" lspace=\"0\" rspace=\"0\">{text}</mo>"),
                _ => format!("<mo stretchy=\"false\">{text}</mo>"),
            }
        }
        Math::Space(width) => format!("<mspace width=\"{}em\"></mspace>", width.max(0.0)),
        Math::Row(parts) => format!("<mrow>{}</mrow>", parts.iter().map(mathml).collect::<String>()),
        Math::Fraction { top, bottom, bar } => {
            format!(
                "<mfrac{}>{}{}</mfrac>",
                if *bar { "" } else { " linethickness=\"0\"" },
                mathml(top),
                mathml(bottom)
            )
        }
        Math::Root { body, index: None } => format!("<msqrt>{}</msqrt>", mathml(body)),
        Math::Root { body, index: Some(index) } => format!("<mroot>{}{}</mroot>", mathml(body), mathml(index)),
        Math::Scripts { base, below, above, stacked } => {
            let tags = match (below, above) {
                (Some(_), Some(_)) => ["msubsup", "munderover"],
                (Some(_), None) => ["msub", "munder"],
                (None, _) => ["msup", "mover"],
            };
            let scripts: String = below.iter().chain(above).map(|script| mathml(script)).collect();
            format!("<{0}>{1}{scripts}</{0}>", tags[usize::from(*stacked)], mathml(base))
        }
        Math::Accent(base, accent) => {
            let (tag, kind) = if accent.under { ("munder", "accentunder") } else { ("mover", "accent") };
            format!("<{tag} {kind}=\"true\">{}<mo>{}</mo></{tag}>", mathml(base), accent.spacing)
        }
        Math::Fenced(open, body, close) => format!("<mrow>{}{}{}</mrow>", fence(open), mathml(body), fence(close)),
        Math::Grid(rows, columns) => {
            let cell = |(at, cell): (usize, &Math)| {
                let style = match columns {
                    Columns::Centred => "",
                    Columns::Left => "text-align:left",
                    Columns::Aligned if at % 2 == 0 => "text-align:right;text-align:-webkit-right;padding-right:0",
                    Columns::Aligned => "text-align:left;padding-left:0",
                };
                format!("<mtd style=\"{style}\">{}</mtd>", mathml(cell))
            };
            let row = |row: &Vec<Math>| format!("<mtr>{}</mtr>", row.iter().enumerate().map(cell).collect::<String>());
            let rows: String = rows.iter().map(row).collect();
            format!("<mtable displaystyle=\"{}\">{rows}</mtable>", *columns == Columns::Aligned)
        }
    }
}
