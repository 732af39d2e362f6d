//! Services that fetch a page on Sika's behalf. Each reports success for itself even when the site
//! refused it, and tells of that in its own way.

use serde_json::{Value, json};

use super::{Page, Wanted, check_status};
use crate::service::{Failure, Service};

const JINA_SITE_ERROR: &str = "Target URL returned error ";

pub async fn exa(service: &Service, wanted: &Wanted) -> Result<Page, Failure> {
    let reply = service.post_json("/contents", json!({"urls": [wanted.url.as_str()], "text": true})).await?;
    let error = &reply["statuses"][0]["error"];
    check_reported(&error["httpStatusCode"])?;
    check_error(&error["tag"])?;
    page(wanted, &reply["results"][0]["title"], &reply["results"][0]["text"])
}

pub async fn firecrawl(service: &Service, wanted: &Wanted) -> Result<Page, Failure> {
    let body = json!({"url": wanted.url.as_str(), "formats": ["markdown"], "onlyMainContent": !wanted.whole_page});
    let reply = service.post_json("/v2/scrape", body).await?;
    check_error(&reply["error"])?;
    check_reported(&reply["data"]["metadata"]["statusCode"])?;
    let page = page(wanted, &reply["data"]["metadata"]["title"], &reply["data"]["markdown"])?;
    Ok(Page { is_trimmed: !wanted.whole_page, ..page })
}

pub async fn jina(service: &Service, wanted: &Wanted) -> Result<Page, Failure> {
    let reply = service.post_json("/", json!({"url": wanted.url.as_str()})).await?;
    check_reported(&reply["data"]["httpStatus"])?;
    let warning = reply["data"]["warning"].as_str();
    if let Some(status) = warning.and_then(|warning| warning.split_once(JINA_SITE_ERROR)?.1.get(..3)?.parse().ok()) {
        check_status(status)?;
    }
    let page = page(wanted, &reply["data"]["title"], &reply["data"]["content"])?;
    Ok(Page { warning: warning.map(str::to_owned), ..page })
}

pub async fn tavily(service: &Service, wanted: &Wanted) -> Result<Page, Failure> {
    let reply = service.post_json("/extract", json!({"urls": [wanted.url.as_str()], "format": "markdown"})).await?;
    check_error(&reply["failed_results"][0]["error"])?;
    page(wanted, &reply["results"][0]["title"], &reply["results"][0]["raw_content"])
}

fn check_reported(status: &Value) -> Result<(), Failure> {
    status.as_u64().and_then(|status| status.try_into().ok()).map_or(Ok(()), check_status)
}

fn check_error(error: &Value) -> Result<(), Failure> {
    error.as_str().map_or(Ok(()), |error| Err(Failure::Other(format!("could not read the page: {error}"))))
}

fn page(wanted: &Wanted, title: &Value, text: &Value) -> Result<Page, Failure> {
    Ok(Page {
        url: wanted.url.clone(),
        title: title.as_str().unwrap_or_default().into(),
        text: text.as_str().ok_or(Failure::Unreadable)?.into(),
        warning: None,
        is_trimmed: false,
    })
}
