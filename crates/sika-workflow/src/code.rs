//! Values in commands and programs. A value is never pasted into code: it is assigned to a variable
//! beforehand, and the code names the variable. So even where the quoting is misread, it is not run.

use std::fmt::Write;

use serde_json::Value;

use crate::template::Piece;

/// What the shell is in the middle of.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Parentheses,
    Single,
    Double,
    Comment,
    /// `(( ))` and `[[ ]]`, where bash may evaluate the text of a variable.
    Arithmetic(&'static str),
}

pub fn shell(pieces: Vec<Piece>) -> Result<String, String> {
    let (mut variables, mut command, mut within, mut count) = (String::new(), String::new(), Vec::new(), 0);
    let mut has_here_document = false;
    for piece in pieces {
        let words = match piece {
            Piece::Written(text) => {
                has_here_document |= scan(&text, &mut within);
                command += &text;
                continue;
            }
            Piece::Inserted(Value::Number(number)) => {
                command += &number.to_string();
                continue;
            }
            _ if has_here_document => {
                return Err("pipe text in with `printf %s {{ … }} |`, not by a here-document".into());
            }
            _ if within.iter().any(|within| matches!(within, Within::Arithmetic(_))) => {
                return Err("only a number can stand in `(( ))` or `[[ ]]`; compare text with `[ ]`".into());
            }
            Piece::Inserted(Value::Array(items)) if matches!(within.last(), None | Some(Within::Parentheses)) => items,
            Piece::Inserted(value) => vec![value],
        };
        for (place, word) in words.iter().enumerate() {
            count += 1;
            let _ = writeln!(variables, "sika_{count}={}", quoted(word)?);
            command += if place > 0 { " " } else { "" };
            command += &match within.last() {
                Some(Within::Single) => format!("'\"${{sika_{count}}}\"'"),
                Some(Within::Double) => format!("${{sika_{count}}}"),
                _ => format!("\"${{sika_{count}}}\""),
            };
        }
    }
    Ok(variables + &command)
}

fn quoted(value: &Value) -> Result<String, String> {
    let text = match value {
        Value::String(text) if text.contains('\0') => return Err("a command cannot take a NUL character".into()),
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    Ok(format!("'{}'", text.replace('\'', r"'\''")))
}

/// Follows the quoting through `text`, and says whether a here-document starts in it.
fn scan(text: &str, within: &mut Vec<Within>) -> bool {
    let (mut skip, mut has_here_document) = (0, false);
    for (at, character) in text.char_indices() {
        let rest = &text[at..];
        match (within.last(), character) {
            _ if skip > 0 => skip -= 1,
            (Some(Within::Single), '\'') | (Some(Within::Comment), '\n') | (Some(Within::Double), '"') => {
                _ = within.pop()
            }
            (Some(Within::Single | Within::Comment), _) => {}
            (_, '\\') => skip = 1,
            (_, '$') if rest.starts_with("$((") => (skip, _) = (2, within.push(Within::Arithmetic("))"))),
            (_, '$') if rest.starts_with("$(") => (skip, _) = (1, within.push(Within::Parentheses)),
            (Some(Within::Double), _) => {}
            (Some(Within::Arithmetic(end)), _) if rest.starts_with(end) => (skip, _) = (1, within.pop()),
            (Some(Within::Parentheses), ')') => _ = within.pop(),
            (_, '(') if rest.starts_with("((") => (skip, _) = (1, within.push(Within::Arithmetic("))"))),
            (_, '[') if rest.starts_with("[[ ") => within.push(Within::Arithmetic("]]")),
            (_, '(') => within.push(Within::Parentheses),
            (_, '\'') => within.push(Within::Single),
            (_, '"') => within.push(Within::Double),
            (_, '#') if text[..at].ends_with(char::is_whitespace) || at == 0 && rest.starts_with("# ") => {
                within.push(Within::Comment)
            }
            (_, '<') if rest.starts_with("<<<") => skip = 2,
            (_, '<') => has_here_document |= rest.starts_with("<<"),
            _ => {}
        }
    }
    has_here_document
}

pub fn python(pieces: Vec<Piece>) -> String {
    let (mut variables, mut program) = (String::new(), String::new());
    for (place, piece) in pieces.into_iter().enumerate() {
        match piece {
            Piece::Written(text) => program += &text,
            Piece::Inserted(value) => {
                // A JSON string is a Python string too.
                let _ =
                    writeln!(variables, "sika_{place} = __import__('json').loads({})", Value::from(value.to_string()));
                let _ = write!(program, "sika_{place}");
            }
        }
    }
    variables + &program
}
