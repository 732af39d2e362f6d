//! arXiv, which has its own query language and answers with an Atom feed.

use jiff::Timestamp;
use roxmltree::Node;

use super::query::{Batch, Hit, Position, Query, encode};
use crate::service::{Failure, Service};

const FIELD_PREFIXES: [&str; 8] = ["ti:", "au:", "abs:", "co:", "jr:", "cat:", "rn:", "all:"];
/// arXiv does not index these, so a search that requires one finds nothing.
const STOP_WORDS: [&str; 20] = [
    "a", "an", "and", "are", "as", "at", "by", "for", "from", "in", "is", "it", "not", "of", "on", "or", "that", "the",
    "to", "with",
];
const MAX_AUTHORS: usize = 3;

pub async fn search(service: &Service, query: &Query, at: &Position) -> Result<Batch, Failure> {
    let start: usize = at.token.parse().unwrap_or(0);
    let fields = encode(&[
        ("search_query", Some(&search_query(query))),
        ("start", Some(&start.to_string())),
        ("max_results", Some(&query.count.to_string())),
    ]);
    let reply = service.get("/api/query", &fields, "application/atom+xml").await?;
    let text = String::from_utf8_lossy(&reply.body);
    let document =
        roxmltree::Document::parse(&text).ok().filter(|document| document.root_element().has_tag_name("feed"));
    let document = document.ok_or_else(|| service.blocked())?;
    let feed = document.root_element();
    let hits: Vec<_> = feed.children().filter(|node| node.has_tag_name("entry")).map(hit).collect();
    if let Some(error) = hits.iter().find(|hit| hit.url.contains("/api/errors")) {
        return Err(Failure::Other(format!("refused the query: {}", error.content)));
    }
    let (next, total) = (start + hits.len(), child_text(feed, "totalResults").parse().unwrap_or(0));
    if hits.is_empty() && next < total {
        return Err(Failure::Other("found papers but sent none; try again".into()));
    }
    Ok(Batch { hits, next: (next < total).then(|| next.to_string()) })
}

/// Plain words and quoted phrases must all match. A query in arXiv's own language goes as it is.
fn search_query(query: &Query) -> String {
    let is_native = |word: &str| FIELD_PREFIXES.iter().any(|prefix| word.trim_start_matches('(').starts_with(prefix));
    let terms = if query.text.split_whitespace().any(is_native) {
        query.text.clone()
    } else {
        let parts = query.text.split('"').zip([false, true].into_iter().cycle());
        parts.flat_map(|(part, is_phrase)| terms(part, is_phrase)).collect::<Vec<_>>().join(" AND ")
    };
    let Some(recency) = query.recency else { return terms };
    let [from, to] = [recency.start(), Timestamp::now()].map(|time| time.strftime("%Y%m%d%H%M").to_string());
    format!("({terms}) AND submittedDate:[{from} TO {to}]")
}

fn terms(text: &str, is_phrase: bool) -> Vec<String> {
    let words = text.split(|char: char| !char.is_alphanumeric() && !"-.".contains(char));
    let words: Vec<_> = words.map(|word| word.trim_matches(['-', '.'])).filter(|word| !word.is_empty()).collect();
    if is_phrase && !words.is_empty() {
        return vec![format!("all:\"{}\"", words.join(" "))];
    }
    words.iter().filter(|word| !STOP_WORDS.contains(&&*word.to_lowercase())).map(|word| format!("all:{word}")).collect()
}

fn hit(entry: Node) -> Hit {
    let authors = entry.children().filter(|node| node.has_tag_name("author"));
    let mut authors: Vec<_> = authors.map(|author| child_text(author, "name")).collect();
    if authors.len() > MAX_AUTHORS {
        authors.splice(MAX_AUTHORS.., ["et al"]);
    }
    Hit {
        title: child_text(entry, "title").into(),
        url: child_text(entry, "id").replacen("http://", "https://", 1),
        date: child_text(entry, "published").into(),
        content: format!("{}. {}", authors.join(", "), child_text(entry, "summary")),
        ..Hit::default()
    }
}

fn child_text<'a>(parent: Node<'a, '_>, name: &str) -> &'a str {
    parent.children().find(|node| node.has_tag_name(name)).and_then(|node| node.text()).unwrap_or_default().trim()
}
