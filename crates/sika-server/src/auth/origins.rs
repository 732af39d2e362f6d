//! Which web pages may call: our own, and those that `GATEWAY_CORS_ORIGINS` lists.

use std::net::IpAddr;

use axum::http::header::{CONTENT_LOCATION, HOST, LOCATION, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Uri};
use tower_http::cors::{AllowHeaders, AllowMethods, CorsLayer};

use crate::error::{ApiError, Result};
use crate::extract::header;

pub struct Origins(Vec<HeaderValue>);

impl Origins {
    pub fn new(list: &str) -> Self {
        let origins = list.split(',').map(|origin| origin.trim().trim_end_matches('/').to_lowercase());
        Self(origins.filter(|origin| origin.contains("://")).filter_map(|origin| origin.try_into().ok()).collect())
    }

    pub fn cors(&self) -> Option<CorsLayer> {
        let layer = CorsLayer::new().allow_origin(self.0.clone()).allow_credentials(true);
        let layer = layer.allow_methods(AllowMethods::mirror_request()).allow_headers(AllowHeaders::mirror_request());
        (!self.0.is_empty()).then(|| layer.expose_headers([CONTENT_LOCATION, LOCATION]))
    }

    /// A request without an origin comes from a program, not a page.
    pub fn check(&self, request: &HeaderMap) -> Result<()> {
        let Some(origin) = request.get(ORIGIN).filter(|origin| !self.0.contains(origin)) else { return Ok(()) };
        let page = Uri::try_from(origin.as_bytes())
            .ok()
            .filter(|uri| uri.scheme().is_some())
            .and_then(|uri| uri.authority().cloned());
        // A proxy may pass on the name that the browser used, but not its port.
        let is_page = |host: Authority| {
            page.as_ref().is_some_and(|page| {
                host.host().eq_ignore_ascii_case(page.host())
                    && host.port().is_none_or(|port| Some(port) == page.port())
            })
        };
        if [HOST.as_str(), "x-forwarded-host"].into_iter().filter_map(|name| host(request, name)).any(is_page) {
            return Ok(());
        }
        Err(ApiError::forbidden("this page's origin may not call the API; list it in GATEWAY_CORS_ORIGINS"))
    }

    /// Also refuses a site whose name has been pointed at this machine.
    pub fn check_local(&self, request: &HeaderMap) -> Result<()> {
        let is_local = |host: Authority| {
            let address = host.host().trim_matches(['[', ']']).parse::<IpAddr>();
            host.host().eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
        };
        if !host(request, HOST.as_str()).is_some_and(is_local)
            || !host(request, "x-forwarded-host").is_none_or(is_local)
        {
            return Err(ApiError::forbidden("without sign-in, the server answers only as localhost"));
        }
        self.check(request)
    }
}

fn host(request: &HeaderMap, name: &str) -> Option<Authority> {
    header(request, name)?.split(',').next()?.trim().parse().ok()
}
