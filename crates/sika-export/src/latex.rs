//! A LaTeX article for XeLaTeX. Every character of the source passes through [`escape`] or [`symbol`].

use crate::document::{Block, Content, Document, Span, is_cjk};
use crate::math::{Columns, Math, Role};
use crate::table::Table;
use crate::theme;

/// The text width in points.
const WIDTH: f32 = 453.0;

/// Adds the pictures, under names that TeX reads as they are, to `files`.
pub fn write(document: &Document, name: &str, files: &mut Vec<(String, Vec<u8>)>) -> String {
    let name = name.replace(|c: char| !c.is_alphanumeric(), "-");
    for (number, picture) in (1..).zip(&document.pictures) {
        files.push((format!("{name}-figure-{number}.{}", picture.extension()), picture.bytes.clone()));
    }
    let mut body = String::new();
    if !document.title.is_empty() {
        let subtitle = format!("\\\\[6pt]\\large\\mdseries\\color{{muted}}{{}}{}", escape(&document.subtitle));
        let subtitle = if document.subtitle.is_empty() { "" } else { &subtitle };
        let (title, byline) = (text(&document.title), escape(&document.byline));
        body = format!(
            "\\title{{\\bfseries\\color{{accent}}{{}}{title}{subtitle}}}\n\\author{{{byline}}}\n\\date{{}}\n\\maketitle\n\n"
        );
    }
    body += &Writer { document, files }.blocks(&document.blocks);
    format!(
        "% !TeX program = xelatex\n\\documentclass[11pt]{{article}}\n{}{}\n\\begin{{document}}\n\n{body}\\end{{document}}\n",
        if body.contains(is_cjk) { "\\usepackage[scheme=plain]{ctex}\n\\linespread{1.2}\n" } else { "" },
        theme::paint(include_str!("preamble.tex")),
    )
}

struct Writer<'a> {
    document: &'a Document,
    files: &'a [(String, Vec<u8>)],
}

impl Writer<'_> {
    fn blocks(&self, blocks: &[Block]) -> String {
        blocks.iter().map(|block| self.block(block) + "\n\n").collect()
    }

    fn block(&self, block: &Block) -> String {
        match block {
            Block::Heading(level, heading) => {
                format!("\\{}section{{{}}}", "sub".repeat(level.min(&3) - 1), text(heading))
            }
            Block::Paragraph(paragraph) => text(paragraph),
            Block::Quote(inner) => environment("quote", "", &self.blocks(inner)),
            Block::List(first, items) => {
                let items: String =
                    items.iter().map(|item| format!("\\item{{}} {}\n", self.blocks(item).trim_end())).collect();
                match first {
                    Some(first) => environment("enumerate", &format!("[start={first}]"), &items),
                    None => environment("itemize", "", &items),
                }
            }
            // No verbatim environment: the code could end it.
            Block::Code(code) => {
                let line = |line: &str| format!("\\mbox{{}}{}", escape(line).replace(' ', "\\ "));
                let lines = code.lines().map(line).collect::<Vec<_>>().join("\\\\\n");
                environment("flushleft", "\\small\\ttfamily\\leftskip=1em", &lines)
            }
            Block::Table(table) => self::table(table),
            Block::Figure(index, caption) => {
                let (width, file) = (self.document.pictures[*index].fit(WIDTH, 340.0, 0.75).0, &self.files[*index].0);
                let picture = format!("\\includegraphics[width={:.3}\\linewidth]{{{file}}}", width / WIDTH);
                environment(
                    "center",
                    "",
                    &format!("{picture}\\\\*\n{{\\small\\color{{muted}}{{}}{}}}", escape(caption)),
                )
            }
            Block::Formula(math) => format!("\\[ {} \\]", formula(math)),
            Block::Rule => "\\noindent\\rule{\\linewidth}{0.4pt}".into(),
            Block::Notes(_) => String::new(),
            Block::Reference(number, entry) => format!(
                "{{\\small\\raggedright\\hangindent=2.5em\\makebox[2.5em][l]{{\\hypertarget{{ref-{number}}}{{[{number}]}}}}{}\\par}}",
                text(entry)
            ),
        }
    }
}

fn environment(name: &str, options: &str, body: &str) -> String {
    format!("\\begin{{{name}}}{options}\n{}\n\\end{{{name}}}", body.trim_end())
}

fn table(table: &Table) -> String {
    let shrink = table.shrink(WIDTH / 10.0);
    let total = WIDTH / (10.0 * shrink);
    let column = |(width, align): (f32, &crate::table::Align)| {
        let align = ["raggedright", "centering", "raggedleft"][*align as usize];
        format!("\n  >{{\\{align}\\arraybackslash}}p{{\\dimexpr{:.3}\\linewidth-2\\tabcolsep}}", width / total - 0.0005)
    };
    let columns: String = table.widths(total).into_iter().zip(&table.columns).map(column).collect();
    let row = |cells: &Vec<Vec<Span>>, style: &str| {
        cells.iter().map(|cell| format!("{style}{{{}}}", text(cell))).collect::<Vec<_>>().join(" & ") + " \\\\\n"
    };
    let body: String = table.rows[1..].iter().map(|cells| row(cells, "")).collect();
    let rows = format!("\\toprule\n{}\\midrule\n\\endhead\n{body}\\bottomrule", row(&table.rows[0], "\\textbf"));
    // Latin Modern is wider than the estimate allows for.
    let size = format!("\\fontsize{{{:.1}}}{{{:.1}}}\\selectfont\\tabcolsep=.5em", 9.2 * shrink, 11.5 * shrink);
    format!("{{{size}\n{}}}", environment("longtable", &format!("{{{columns}}}"), &rows))
}

fn text(text: &[Span]) -> String {
    let span = |Span { content, style, link }: &Span| {
        let mut tex = match content {
            Content::Words(words) if style.struck => {
                let strike = |word| format!("\\sout{{{}}}\\allowbreak{{}}", escape(word));
                crate::document::unbreakable(words).map(strike).collect()
            }
            // Addresses are long words.
            Content::Words(words) if style.code || words.contains("://") => {
                escape(words).replace('/', "/\\allowbreak{}")
            }
            Content::Words(words) => escape(words),
            Content::Math(math) => format!("\\({}\\)", formula(math)),
            Content::Citation(number) => {
                return format!("\\textsuperscript{{\\hyperlink{{ref-{number}}}{{[{number}]}}}}");
            }
            Content::Break => return "\\mbox{}\\newline{}".into(),
        };
        let commands = ["texttt", "textbf", "emph", "textsuperscript", "textsubscript"];
        let used = [style.code, style.bold, style.italic, style.raised, style.lowered];
        for (command, _) in commands.into_iter().zip(used).filter(|(_, used)| *used) {
            tex = format!("\\{command}{{{tex}}}");
        }
        let address =
            |link: &str| link.replace('%', "\\%").replace('#', "\\#").replace('&', "\\&").replace('$', "\\%24");
        link.iter().fold(tex, |tex, link| format!("\\href{{{}}}{{{tex}}}", address(link)))
    };
    text.iter().map(span).collect()
}

fn escape(text: &str) -> String {
    let mut tex = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\\' => tex += "\\textbackslash{}",
            '^' => tex += "\\textasciicircum{}",
            '~' => tex += "\\textasciitilde{}",
            '"' => tex += "\\textquotedbl{}",
            '`' => tex += "\\textasciigrave{}",
            '{' | '}' | '$' | '&' | '#' | '_' | '%' => tex.extend(['\\', c]),
            '-' if tex.ends_with('-') => tex += "{}-",
            '☐' => tex += "[~]",
            '☑' => tex += "[x]",
            '✅' | '✔' | '✓' => tex += "\\ensuremath{\\checkmark}",
            '❌' | '✗' => tex += "×",
            'Α'..='ω' | '←'..='⋿' => tex += &format!("\\sym{{{c}}}"),
            '\u{FE0F}' => {}
            c if c.is_control() => tex.push(' '),
            c => tex.push(c),
        }
    }
    tex
}

fn symbol(c: char) -> String {
    match c {
        '\\' => "\\backslash ".into(),
        '{' | '}' | '$' | '&' | '#' | '_' | '%' => format!("\\{c}"),
        '^' | '~' => format!("\\text{{{}}}", escape(&c.to_string())),
        '′' => "{}^{\\prime}".into(),
        c if c.is_control() => " ".into(),
        c => c.into(),
    }
}

fn formula(math: &Math) -> String {
    match math {
        Math::Symbol(text, Role::Text) => format!("\\text{{{}}}", escape(text)),
        Math::Symbol(text, role) => {
            let (negation, text) = text.strip_suffix('\u{338}').map_or(("", text.as_str()), |text| ("\\not ", text));
            let symbols: String = text.chars().map(symbol).collect();
            match role {
                Role::Function => format!("\\operatorname{{{symbols}}}"),
                Role::Ordinary if text.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                    format!("\\mathrm{{{symbols}}}")
                }
                _ => format!("{negation}{symbols}"),
            }
        }
        Math::Space(width) => format!("\\hspace{{{width:.2}em}}"),
        Math::Row(parts) => parts.iter().map(formula).collect::<Vec<_>>().join(" "),
        Math::Fraction { top, bottom, bar } => {
            format!("\\{}{{{}}}{{{}}}", if *bar { "frac" } else { "genfrac{}{}{0pt}{}" }, formula(top), formula(bottom))
        }
        Math::Root { body, index: None } => format!("\\sqrt{{{}}}", formula(body)),
        Math::Root { body, index: Some(index) } => format!("\\sqrt[{{{}}}]{{{}}}", formula(index), formula(body)),
        Math::Scripts { base, below, above, stacked } => {
            let base = match &**base {
                Math::Symbol(_, Role::Large) if *stacked => format!("{}\\limits", formula(base)),
                _ if *stacked => format!("\\mathop{{{}}}\\limits", formula(base)),
                Math::Symbol(text, _) if text != "′" => formula(base),
                _ => format!("{{{}}}", formula(base)),
            };
            let script =
                |sign, part: &Option<Box<Math>>| part.as_ref().map(|part| format!("{sign}{{{}}}", formula(part)));
            base + &script('_', below).unwrap_or_default() + &script('^', above).unwrap_or_default()
        }
        Math::Accent(base, accent) => format!("\\{}{{{}}}", accent.command, formula(base)),
        Math::Fenced(open, body, close) => {
            format!("\\left{} {} \\right{}", symbol(open.unwrap_or('.')), formula(body), symbol(close.unwrap_or('.')))
        }
        Math::Grid(rows, columns) => {
            let row = |row: &Vec<Math>| format!("\\relax {}", row.iter().map(formula).collect::<Vec<_>>().join(" & "));
            let body = rows.iter().map(row).collect::<Vec<_>>().join(" \\\\\n");
            let array = |align: &str| format!("{{@{{}}{}@{{}}}}", align.repeat(rows.first().map_or(1, Vec::len)));
            match columns {
                Columns::Aligned => environment("aligned", "", &body),
                Columns::Left => environment("array", &array("l"), &body),
                Columns::Centred => environment("array", &array("c"), &body),
            }
        }
    }
}
