//! The main text of a web page. `dom_smoothie`, a port of Firefox's reader view, finds it once the
//! page's furniture is gone. No rule here concerns one site.

use dom_query::NodeRef;
use dom_smoothie::{Article, Readability};

use super::html::html_to_markdown;
use super::one_line;
use crate::{Document, Error};

/// Words in the class names of what stands around an article's text.
const FURNITURE: [&str; 9] =
    ["breadcrumb", "breadcrumbs", "byline", "caption", "captions", "gallery", "newsletter", "slideshow", "timestamp"];
/// A page with less main text is no article, but an index or a notice.
const MIN_CHARS: usize = 150;

/// The whole page, if it has no main text.
pub fn convert(html: &str, base_url: Option<&str>) -> Result<Document, Error> {
    let Some(article) = find(html, base_url) else { return html_to_markdown(html, base_url) };
    let mut document = html_to_markdown(&article.content, base_url)?;
    let facts = [("Published", &article.published_time), ("Author", &article.byline)];
    let facts: Vec<_> =
        facts.iter().filter_map(|(name, fact)| Some(format!("{name}: {}", one_line(fact.as_ref()?)))).collect();
    if !facts.is_empty() {
        document.markdown.insert_str(0, &format!("<!-- {} -->\n\n", facts.join("; ")));
    }
    Ok(Document { title: Some(one_line(&article.title)), ..document })
}

fn find(html: &str, base_url: Option<&str>) -> Option<Article> {
    let page = dom_query::Document::from(html);
    // Names such as "comment" and "header" would get these taken for furniture.
    page.select(":is(pre, code, h1, h2, h3, h4, h5, h6) *").remove_attrs(&["class", "id"]);
    let prose: usize = page.select("p").nodes().iter().map(NodeRef::normalized_char_count).sum();
    for node in page.select("nav, figcaption, body [class]").nodes().iter().filter(|node| is_furniture(node)) {
        if node.normalized_char_count() <= prose / 2 && !belongs_to_data(node) {
            node.remove_from_parent();
        }
    }
    let article = Readability::with_document(page, base_url, None).ok()?.parse().ok()?;
    (article.text_content.chars().filter(|char| !char.is_whitespace()).count() >= MIN_CHARS).then_some(article)
}

fn is_furniture(node: &NodeRef) -> bool {
    let class = node.class().unwrap_or_default().to_ascii_lowercase();
    node.has_name("nav")
        || node.has_name("figcaption")
        || class.split(|char: char| !char.is_ascii_alphabetic()).any(|word| FURNITURE.contains(&word))
}

fn belongs_to_data(node: &NodeRef) -> bool {
    node.is(":has(pre, table), table *, figure:has(pre, table) > *")
}
