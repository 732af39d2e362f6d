//! A browser's session: its secret in one cookie, and in another the token that pages echo.

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue};
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use sika_core::BlobId;

use crate::extract::header;

const SESSION: &str = "access_token";
const CSRF: &str = "csrf_token";

pub fn session(request: &HeaderMap) -> Option<String> {
    let lines = request.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    let cookie = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == SESSION)?;
    Some(cookie.value().to_owned())
}

/// It follows from the session, so a cookie that a neighbouring site plants is of no use.
pub fn csrf_token(session: &str) -> String {
    BlobId::of(format!("csrf:{session}").as_bytes()).to_string()
}

/// Both last equally long: `seconds`, or until the browser closes.
pub fn set(request: &HeaderMap, session: &str, seconds: Option<i64>) -> HeaderMap {
    let is_secure = header(request, "x-forwarded-proto").is_some_and(|scheme| scheme.starts_with("https"));
    let cookies = [
        Cookie::build((SESSION, session.to_owned())).http_only(true).same_site(SameSite::Lax),
        Cookie::build((CSRF, csrf_token(session))).same_site(SameSite::Strict),
    ];
    let line = |cookie: cookie::CookieBuilder| {
        let mut cookie = cookie.path("/").secure(is_secure).build();
        cookie.set_max_age(seconds.map(Duration::seconds));
        Some((SET_COOKIE, HeaderValue::try_from(cookie.to_string()).ok()?))
    };
    cookies.into_iter().filter_map(line).collect()
}

pub fn clear(request: &HeaderMap) -> HeaderMap {
    set(request, "", Some(0))
}
