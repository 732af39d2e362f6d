//! Formulas as Office's own, editable equations.

use crate::math::{Columns, Math, Role};
use crate::xml::escape;

const TEXT: &str = "<m:rPr><m:nor/></m:rPr>";

/// `font` is what each run says about its font, which differs between Word and PowerPoint.
pub fn equation(math: &Math, font: &str) -> String {
    format!("<m:oMath>{}</m:oMath>", element(math, font))
}

fn element(math: &Math, font: &str) -> String {
    let run = |text: &str, style: &str| {
        format!(r#"<m:r>{style}{font}<m:t xml:space="preserve">{}</m:t></m:r>"#, escape(text))
    };
    let slot = |name: &str, part: &Math| slot(name, Some(part), font);
    match math {
        Math::Symbol(text, Role::Text) => run(text, TEXT),
        // As plain text, since LibreOffice fails on brackets that it cannot pair.
        Math::Symbol(text, _) if text.contains(|c| "()[]{}|‖⟨⟩⌊⌋⌈⌉".contains(c)) => run(text, TEXT),
        Math::Row(parts) if parts.is_empty() => run("\u{200B}", TEXT),
        Math::Symbol(text, Role::Variable) => run(text, ""),
        Math::Symbol(text, _) => run(text, r#"<m:rPr><m:sty m:val="p"/></m:rPr>"#),
        Math::Space(..=0.0) => String::new(),
        Math::Space(width) => run(if *width < 0.5 { "\u{2009}" } else { "\u{2003}" }, TEXT),
        Math::Row(parts) => row(parts, font),
        Math::Fraction { top, bottom, bar } => {
            let kind = if *bar { "bar" } else { "noBar" };
            format!(r#"<m:f><m:fPr><m:type m:val="{kind}"/></m:fPr>{}{}</m:f>"#, slot("num", top), slot("den", bottom))
        }
        Math::Root { body, index } => {
            let (hidden, index) = (u8::from(index.is_none()), self::slot("deg", index.as_deref(), font));
            format!(r#"<m:rad><m:radPr><m:degHide m:val="{hidden}"/></m:radPr>{index}{}</m:rad>"#, slot("e", body))
        }
        Math::Scripts { base, below, above, stacked: true } => {
            let limits = [("limLow", below), ("limUpp", above)]
                .into_iter()
                .filter_map(|(tag, part)| Some((tag, part.as_ref()?)));
            limits.fold(element(base, font), |base, (tag, part)| {
                format!("<m:{tag}><m:e>{base}</m:e>{}</m:{tag}>", slot("lim", part))
            })
        }
        Math::Scripts { base, below, above, .. } => {
            let tag = ["sSup", "sSub", "sSubSup"][usize::from(below.is_some()) * (1 + usize::from(above.is_some()))];
            let scripts = below.iter().map(|part| slot("sub", part)).chain(above.iter().map(|part| slot("sup", part)));
            format!("<m:{tag}>{}{}</m:{tag}>", slot("e", base), scripts.collect::<String>())
        }
        Math::Accent(base, accent) => {
            let (mark, side) = (accent.combining, if accent.under { "bot" } else { "top" });
            let (tag, settings) = match accent.command {
                "overline" | "underline" => ("bar", format!(r#"<m:pos m:val="{side}"/>"#)),
                "overbrace" | "underbrace" => {
                    ("groupChr", format!(r#"<m:chr m:val="{mark}"/><m:pos m:val="{side}"/>"#))
                }
                _ => ("acc", format!(r#"<m:chr m:val="{mark}"/>"#)),
            };
            format!("<m:{tag}><m:{tag}Pr>{settings}</m:{tag}Pr>{}</m:{tag}>", slot("e", base))
        }
        Math::Fenced(open, body, close) => {
            let [open, close] = [open, close].map(|fence| escape(&String::from_iter(fence)));
            format!(
                r#"<m:d><m:dPr><m:begChr m:val="{open}"/><m:endChr m:val="{close}"/></m:dPr>{}</m:d>"#,
                slot("e", body)
            )
        }
        Math::Grid(rows, Columns::Aligned) => {
            let rows: String = rows.iter().map(|cells| format!("<m:e>{}</m:e>", row(cells, font))).collect();
            format!("<m:eqArr>{rows}</m:eqArr>")
        }
        Math::Grid(rows, columns) => {
            let (count, align) =
                (rows.first().map_or(1, Vec::len), if *columns == Columns::Left { "left" } else { "center" });
            let cells = |cells: &Vec<Math>| {
                format!("<m:mr>{}</m:mr>", cells.iter().map(|cell| slot("e", cell)).collect::<String>())
            };
            format!(
                r#"<m:m><m:mPr><m:plcHide m:val="1"/><m:mcs><m:mc><m:mcPr><m:count m:val="{count}"/><m:mcJc m:val="{align}"/></m:mcPr></m:mc></m:mcs></m:mPr>{}</m:m>"#,
                rows.iter().map(cells).collect::<String>()
            )
        }
    }
}

fn slot(name: &str, part: Option<&Math>, font: &str) -> String {
    format!("<m:{name}>{}</m:{name}>", part.map(|part| element(part, font)).unwrap_or_default())
}

/// In Office a sum or an integral holds what it is taken over: here, all up to the next sign.
fn row(mut parts: &[Math], font: &str) -> String {
    let mut xml = String::new();
    while let Some((first, rest)) = parts.split_first() {
        let (base, below, above, stacked) = match first {
            Math::Scripts { base, below, above, stacked } => (&**base, below.as_deref(), above.as_deref(), *stacked),
            first => (first, None, None, false),
        };
        let mut open = 0;
        let is_operand = |part: &&Math| {
            let base = if let Math::Scripts { base, .. } = part { base } else { *part };
            open += i32::from(matches!(base, Math::Symbol(_, Role::Open)));
            open -= i32::from(matches!(base, Math::Symbol(text, _) if [")", "]", "}"].contains(&text.as_str())));
            open > 0 || (open == 0 && !matches!(base, Math::Symbol(_, Role::Binary | Role::Relation)))
        };
        parts = rest;
        if let Math::Symbol(sign, Role::Large) = base
            && let operand @ [_, ..] = &rest[..rest.iter().take_while(is_operand).count()]
        {
            let (place, hidden) =
                (if stacked { "undOvr" } else { "subSup" }, [below, above].map(|part| u8::from(part.is_none())));
            xml += &format!(
                r#"<m:nary><m:naryPr><m:chr m:val="{}"/><m:limLoc m:val="{place}"/><m:subHide m:val="{}"/><m:supHide m:val="{}"/></m:naryPr>{}{}<m:e>{}</m:e></m:nary>"#,
                escape(sign),
                hidden[0],
                hidden[1],
                slot("sub", below, font),
                slot("sup", above, font),
                row(operand, font)
            );
            parts = &rest[operand.len()..];
        } else {
            xml += &element(first, font);
        }
    }
    xml
}
