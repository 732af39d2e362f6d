//! Making web text fit to show a model.

/// The tags that set the system's notes, and a page, apart from other text.
const RESERVED_TAGS: [&str; 2] = ["note", "web_page"];

/// On one line, and no longer than `max_chars`.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    let mut chars = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(max_chars).collect();
    line.extend(chars.next().map(|_| '…'));
    line
}

/// Escapes the reserved tags, so that no web text can pose as anything else.
pub fn as_data(text: &str) -> String {
    let mut parts = text.split('<');
    let mut data = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|char: char| char == '/' || char.is_whitespace());
        let name = rest.split(|char: char| !char.is_ascii_alphanumeric() && char != '_').next().unwrap_or_default();
        let is_reserved = RESERVED_TAGS.iter().any(|tag| tag.eq_ignore_ascii_case(name));
        data.extend([if is_reserved { "&lt;" } else { "<" }, part]);
    }
    data
}
