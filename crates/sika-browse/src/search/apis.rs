//! The providers that answer in JSON.

use serde_json::json;

use super::query::{Batch, Fields, Position, Query, Recency, encode};
use crate::SafeSearch;
use crate::service::{Failure, Service};

const BRAVE_PAGE: usize = 20;
const SERPER_PAGE: usize = 10;
const TAVILY_MAX: usize = 20;

pub async fn brave(service: &Service, query: &Query, at: &Position) -> Result<Batch, Failure> {
    let entry = &service.entry;
    let safety = entry.safesearch.map(|level| match level {
        SafeSearch::Off => "off",
        SafeSearch::Moderate if !query.images => "moderate",
        _ => "strict",
    });
    let count = if query.images { query.count } else { query.count.min(BRAVE_PAGE) };
    let common = encode(&[
        ("q", Some(&query.text)),
        ("count", Some(&count.to_string())),
        ("country", entry.region.as_deref()),
        ("search_lang", entry.language.as_deref()),
        ("safesearch", safety),
    ]);
    if query.images {
        let reply = service.get_json("/res/v1/images/search", &common).await?;
        return Ok(Batch::new(
            Fields { image_url: "/properties/url", ..Fields::USUAL }.read(&reply["results"])?,
            false,
        ));
    }
    let more = encode(&[
        // In pages, not in results.
        ("offset", Some(&at.page.to_string())),
        ("freshness", query.recency.map(|recency| format!("p{}", recency.letter())).as_deref()),
        ("text_decorations", Some("false")),
    ]);
    let reply = service.get_json("/res/v1/web/search", &format!("{common}&{more}")).await?;
    let fields = Fields { date: "/page_age", content: "/description", ..Fields::USUAL };
    let mut hits = fields.read_optional(&reply["web"]["results"], reply["type"] == "search")?;
    for text in hits.iter_mut().flat_map(|hit| [&mut hit.title, &mut hit.content]) {
        *text = html_escape::decode_html_entities(text).into_owned();
    }
    Ok(Batch::new(hits, reply["query"]["more_results_available"] == true))
}

pub async fn exa(service: &Service, query: &Query) -> Result<Batch, Failure> {
    let body = json!({
        "query": query.text,
        "numResults": query.count,
        "type": service.entry.search_type,
        "startPublishedDate": query.recency.map(|recency| recency.start().strftime("%FT%T.000Z").to_string()),
        "contents": {"highlights": {"maxCharacters": super::content_chars(service)}},
    });
    let reply = service.post_json("/search", body).await?;
    let fields = Fields { date: "/publishedDate", content: "/highlights/0", ..Fields::USUAL };
    Ok(Batch::new(fields.read(&reply["results"])?, false))
}

pub async fn firecrawl(service: &Service, query: &Query) -> Result<Batch, Failure> {
    let source = if query.images { "images" } else { "web" };
    let tbs = query.recency.map(Recency::tbs);
    let body = json!({"query": query.text, "limit": query.count, "sources": [{"type": source}], "tbs": tbs});
    let reply = service.post_json("/v2/search", body).await?;
    let fields = Fields { image_url: "/imageUrl", content: "/description", ..Fields::USUAL };
    Ok(Batch::new(fields.read_optional(&reply["data"][source], reply["success"] == true)?, false))
}

pub async fn searxng(service: &Service, query: &Query, at: &Position) -> Result<Batch, Failure> {
    let fields = encode(&[
        ("q", Some(&query.text)),
        ("format", Some("json")),
        ("pageno", Some(&(at.page + 1).to_string())),
        ("categories", query.images.then_some("images")),
        ("time_range", query.recency.map(Recency::word)),
        ("language", service.entry.language.as_deref()),
        ("safesearch", service.entry.safesearch.map(|level| ["0", "1", "2"][level as usize])),
    ]);
    let reply = service.get_json("/search", &fields).await?;
    let fields = Fields { image_url: "/img_src", date: "/publishedDate", content: "/content", ..Fields::USUAL };
    let hits = fields.read(&reply["results"])?;
    // It reports success even when the engines behind it have all turned it away.
    let failed = &reply["unresponsive_engines"];
    if hits.is_empty() && at.page == 0 && failed.get(0).is_some() {
        return Err(Failure::Other(format!("found nothing, and these of its engines failed: {failed}")));
    }
    Ok(Batch::new(hits, true))
}

pub async fn serper(service: &Service, query: &Query, at: &Position) -> Result<Batch, Failure> {
    let body = json!({
        "q": query.text,
        "num": SERPER_PAGE,
        "page": at.page + 1,
        "gl": service.entry.region,
        "hl": service.entry.language,
        "tbs": query.recency.map(Recency::tbs),
    });
    let (path, list) = if query.images { ("/images", "images") } else { ("/search", "organic") };
    let reply = service.post_json(path, body).await?;
    let fields = Fields { url: "/link", image_url: "/imageUrl", date: "/date", content: "/snippet", ..Fields::USUAL };
    Ok(Batch::new(fields.read_optional(&reply[list], reply["searchParameters"].is_object())?, true))
}

pub async fn tavily(service: &Service, query: &Query) -> Result<Batch, Failure> {
    let body = json!({
        "query": query.text,
        "max_results": query.count.min(TAVILY_MAX),
        "time_range": query.recency.map(Recency::word),
        "include_images": query.images,
        "include_image_descriptions": query.images,
    });
    let reply = service.post_json("/search", body).await?;
    let hits = if query.images {
        Fields { title: "/description", url: "", image_url: "/url", ..Fields::USUAL }.read(&reply["images"])
    } else {
        Fields { date: "/published_date", content: "/content", ..Fields::USUAL }.read(&reply["results"])
    };
    Ok(Batch::new(hits?, false))
}
