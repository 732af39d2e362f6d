//! DuckDuckGo, which has no search API. Text comes from its page for browsers without scripts, and
//! images from the endpoint that its own page calls.

use dom_query::{Document, Selection};
use url::{Url, form_urlencoded};

use super::query::{Batch, Fields, Hit, Position, Query, Recency, encode};
use crate::service::{Failure, Service};
use crate::{Reply, SafeSearch};

const ANY_REGION: &str = "wt-wt";

pub async fn text(service: &Service, query: &Query, at: &Position) -> Result<Batch, Failure> {
    let first = encode(&[
        ("q", Some(&without_bangs(&query.text))),
        ("b", Some("")),
        ("kl", Some(service.entry.region.as_deref().unwrap_or(ANY_REGION))),
        ("kp", service.entry.safesearch.map(|level| ["-2", "-1", "1"][level as usize])),
        ("df", query.recency.map(Recency::letter)),
    ]);
    let reply = service.post_form("/html/", if at.page == 0 { first } else { at.token.clone() }).await?;
    let page = open(service, &reply)?;
    let hits: Vec<_> = page.select(".result:not(.result--ad)").iter().filter_map(|result| hit(&result)).collect();
    if hits.is_empty() && !page.select(".no-results, .result--no-result").exists() {
        return Err(Failure::Unreadable);
    }
    Ok(Batch { hits, next: next_form(&page) })
}

pub async fn images(service: &Service, query: &Query) -> Result<Batch, Failure> {
    let words = without_bangs(&query.text);
    let fields = encode(&[
        ("vqd", Some(&token(service, &words).await?)),
        ("q", Some(&words)),
        ("o", Some("json")),
        ("l", Some(service.entry.region.as_deref().unwrap_or(ANY_REGION))),
        ("p", Some(if service.entry.safesearch == Some(SafeSearch::Off) { "-1" } else { "1" })),
    ]);
    let reply = service.get_json("/i.js", &fields).await?;
    // One page has up to 100 images, which is more than is ever asked for.
    Ok(Batch::new(Fields { image_url: "/image", ..Fields::USUAL }.read(&reply["results"])?, false))
}

/// A word such as `!w` would send the search to another site.
fn without_bangs(query: &str) -> String {
    let quoted = |word: &str| if word.starts_with('!') { format!("\"{word}\"") } else { word.to_owned() };
    query.split_whitespace().map(quoted).collect::<Vec<_>>().join(" ")
}

/// Its bot check comes with a status that means success.
fn open(service: &Service, reply: &Reply) -> Result<Document, Failure> {
    let page = Document::from(&*String::from_utf8_lossy(&reply.body));
    if reply.status == 202 || page.select("#challenge-form, .anomaly-modal__title").exists() {
        return Err(service.blocked());
    }
    Ok(page)
}

fn hit(result: &Selection) -> Option<Hit> {
    let link = result.select_single("a.result__a");
    let url = Url::parse("https://duckduckgo.com").ok()?.join(&link.attr("href")?).ok()?;
    let is_wrapped = url.host_str() == Some("duckduckgo.com") && url.path() == "/l/";
    let target = url.query_pairs().find(|(name, _)| is_wrapped && name == "uddg");
    Some(Hit {
        title: link.text().into(),
        url: target.map_or(url.to_string(), |(_, target)| target.into_owned()),
        content: result.select(".result__snippet").text().into(),
        ..Hit::default()
    })
}

/// The form behind the "Next" button, whose fields must go back as they came.
fn next_form(page: &Document) -> Option<String> {
    let inputs = page.try_select(".nav-link form:has(input[value='Next']) input[type='hidden']")?;
    let fields = inputs
        .iter()
        .filter_map(|input| Some((input.attr("name")?.to_string(), input.attr_or("value", "").to_string())));
    Some(form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish())
}

/// The image endpoint wants a token that the search page gives for the query.
async fn token(service: &Service, words: &str) -> Result<String, Failure> {
    let reply = service.get("/", &encode(&[("q", Some(words))]), "text/html").await?;
    open(service, &reply)?;
    let page = String::from_utf8_lossy(&reply.body);
    let after = page.split_once("vqd=").ok_or(Failure::Unreadable)?.1.trim_start_matches(['"', '\'']);
    Ok(after.chars().take_while(|&char| char.is_ascii_alphanumeric() || char == '-').collect())
}
