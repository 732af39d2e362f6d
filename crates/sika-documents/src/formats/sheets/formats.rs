//! Number formats: from a cell's number and style to the text that Excel shows.

use std::collections::HashMap;

use ssfmt::{DateSystem, FormatOptions, NumberFormat};

#[derive(Default)]
pub struct Formats {
    /// The workbook's own format codes, by id.
    codes: HashMap<u32, String>,
    /// For each cell style in order, its format; `None` is General.
    styles: Vec<Option<NumberFormat>>,
    options: FormatOptions,
}

impl Formats {
    pub fn count_days_from_1904(&mut self) {
        self.options.date_system = DateSystem::Date1904;
    }

    pub fn add_code(&mut self, id: u32, code: String) {
        self.codes.insert(id, code);
    }

    pub fn add_style(&mut self, format_id: u32) {
        let code = self.codes.get(&format_id).map(String::as_str).or_else(|| built_in(format_id));
        let code = code.filter(|code| !code.eq_ignore_ascii_case("general") && !matches!(*code, "@" | ""));
        self.styles.push(code.and_then(|code| NumberFormat::parse(&without_chinese_codes(code)).ok()));
    }

    pub fn show(&self, number: f64, style: usize) -> String {
        let format = self.styles.get(style).and_then(Option::as_ref);
        let shown = format.and_then(|format| format.try_format(number, &self.options).ok());
        // A format can hide a value, or fail on it as on a negative date. It is there all the same.
        shown.filter(|shown| !shown.trim().is_empty()).unwrap_or_else(|| general(number))
    }
}

/// The library knows neither the Chinese weekday nor the half of the day, whose loss would turn 18:00
/// into 6:00. Without it, hours run to 24.
fn without_chinese_codes(code: &str) -> String {
    code.replace("上午/下午", "").replace("aaaa", "dddd").replace("aaa", "ddd")
}

/// All 15 digits that Excel keeps, where a narrow column would round an order number to 1.2E+12.
fn general(number: f64) -> String {
    let plain = number.to_string();
    if plain.len() <= 15 {
        return plain;
    }
    let rounded: f64 = format!("{number:.14e}").parse().unwrap_or(number);
    if (1e-9..1e21).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:E}") }
}

/// Formats that a file names only by id. Some follow the reader's locale: for those, dates are
/// written year first, which no one can misread, and currency goes without its unknown symbol.
fn built_in(id: u32) -> Option<&'static str> {
    Some(match id {
        5 | 6 => "#,##0;-#,##0",
        7 | 8 => "#,##0.00;-#,##0.00",
        14 | 30 => "yyyy-mm-dd",
        22 => "yyyy-mm-dd hh:mm",
        41 | 42 => "#,##0;(#,##0);-",
        43 | 44 => "#,##0.00;(#,##0.00);-",
        27 | 36 | 50 | 52 | 57 => r#"yyyy"年"m"月""#,
        28 | 29 | 51 | 53 | 54 | 58 => r#"m"月"d"日""#,
        31 => r#"yyyy"年"m"月"d"日""#,
        32 | 34 | 55 => r#"h"时"mm"分""#,
        33 | 35 | 56 => r#"h"时"mm"分"ss"秒""#,
        47 => "mm:ss.0",
        _ => return ssfmt::format_code_from_id(id),
    })
}
