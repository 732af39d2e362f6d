//! Sika's own fetch. It runs no scripts.

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use sika_documents::{Converter, Error, Kind, Source};
use url::Url;

use super::{Page, Wanted, check_status};
use crate::service::{Failure, Service, asked_rest};
use crate::{HttpError, Reply};

const ACCEPTED: &str = "text/html,application/xhtml+xml,application/pdf;q=0.9,*/*;q=0.8";
const MAX_FORWARDS: usize = 3;
/// A page that only forwards its reader is no larger.
const MAX_FORWARDING_BYTES: usize = 4096;

pub async fn read(service: &Service, converter: &Converter, wanted: &Wanted) -> Result<Page, Failure> {
    let Reply { url, headers, body, .. } = download(service, &wanted.url).await?;
    let media_type = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    let file_name = url.path().rsplit('/').next().unwrap_or_default();
    // A repository serves the source of a page as plain text, and then the source is what is wanted.
    let name = if media_type.starts_with("text/plain") { ".txt" } else { file_name };
    let source = Source::new(name, body).media_type(media_type).base_url(url.as_str()).main_text(!wanted.whole_page);
    let is_html = source.kind() == Kind::Html;
    let document = converter.convert(source).await.map_err(|error| match error {
        Error::NoText if is_html => super::no_text(),
        error => Failure::Other(error.to_string()),
    })?;
    Ok(Page {
        title: document.title.clone().unwrap_or_else(|| file_name.to_owned()),
        text: document.markdown.clone(),
        warning: document.warning.clone(),
        is_trimmed: is_html && !wanted.whole_page,
        url,
    })
}

async fn download(service: &Service, url: &Url) -> Result<Reply, Failure> {
    let (headers, mut next) = (HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(ACCEPTED))]), url.clone());
    for _ in 0..=MAX_FORWARDS {
        let reply = service.http.get(&next, headers.clone(), service.timeout()).await?;
        if reply.header(HeaderName::from_static("cf-mitigated")).is_some() {
            return Err(Failure::Blocked);
        } else if let (429, Some(rest)) = (reply.status, asked_rest(&reply)) {
            return Err(Failure::RateLimited(rest));
        }
        check_status(reply.status)?;
        match forwards_to(&reply) {
            Some(target) => next = target,
            None => return Ok(reply),
        }
    }
    Err(HttpError::Redirects(crate::http::host_name(url).into()).into())
}

/// Where a stub with `<meta http-equiv="refresh" content="0; url=...">` leads.
fn forwards_to(reply: &Reply) -> Option<Url> {
    if reply.body.len() > MAX_FORWARDING_BYTES || !reply.header(CONTENT_TYPE)?.contains("html") {
        return None;
    }
    let page = dom_query::Document::from(&*String::from_utf8_lossy(&reply.body));
    let content = page.select_single("meta[http-equiv='refresh' i]").attr("content")?;
    let (delay, target) = content.split_once('=')?;
    // After a long delay, the page is there to be read.
    delay.split([';', ',']).next()?.trim().parse::<f32>().ok().filter(|&seconds| seconds <= 5.0)?;
    reply.url.join(target.trim().trim_matches(['\'', '"'])).ok().filter(|target| *target != reply.url)
}
