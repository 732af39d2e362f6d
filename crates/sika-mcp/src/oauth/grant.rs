//! A token, with all that it takes to get the next one.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{GrantType, OAuth, assertion};
use crate::config::web_address;
use crate::{Host, McpError, transport};

const WAIT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const SKEW_SECONDS: u32 = 60;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub(super) token_url: String,
    pub(super) issuer: Option<String>,
    /// The server that the token is for.
    pub(super) resource: Option<String>,
    pub(super) client_id: Option<String>,
    pub(super) client_secret: Option<String>,
    /// The client's secret goes in an `Authorization` header, not in the form.
    pub(super) uses_basic: bool,
    pub(super) scopes: Vec<String>,
    pub(super) refresh_token: Option<String>,
    pub(super) authorization: String,
    /// In seconds since 1970.
    pub(super) renew_at: Option<i64>,
}

impl Grant {
    /// `None` once it is time to renew it.
    pub(super) fn header(&self) -> Option<HeaderValue> {
        let mut header = HeaderValue::try_from(&self.authorization).ok()?;
        header.set_sensitive(true);
        self.renew_at.is_none_or(|due| Timestamp::now().as_second() <= due).then_some(header)
    }

    /// `None` means that a user's sign-in has run out.
    pub(super) async fn renewed(self, oauth: &OAuth, host: &dyn Host) -> Result<Option<Self>, McpError> {
        let (status, answer) = self.ask(oauth, host).await?;
        match answer["error"].as_str() {
            None if status.is_success() => self.with_token(oauth, &answer).map(Some),
            Some("invalid_grant" | "invalid_client") if oauth.grant_type() == GrantType::AuthorizationCode => Ok(None),
            // Its description is left out, since it may quote what was sent.
            code => Err(format!("its OAuth server gave no token: HTTP {status} {:.64}", code.unwrap_or(""))
                .trim_end()
                .into()),
        }
    }

    async fn ask(&self, oauth: &OAuth, host: &dyn Host) -> Result<(reqwest::StatusCode, Value), McpError> {
        let url = web_address("oauth.token_url", &self.token_url)?;
        let mut request = transport::client(host, &url)?.post(url).timeout(WAIT);
        let mut form = self.form(oauth)?;
        if self.uses_basic
            && let Some(secret) = form.remove("client_secret")
        {
            let encoded = |text: String| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            request = request.basic_auth(encoded(form.remove("client_id").unwrap_or_default()), Some(encoded(secret)));
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request =
            request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").header(ACCEPT, "application/json");
        let failed =
            |error: reqwest::Error| McpError::caused("its OAuth server cannot be reached", &error.without_url());
        let (mut response, mut bytes) = (request.body(body).send().await.map_err(failed)?, Vec::new());
        while bytes.len() < MAX_ANSWER_BYTES
            && let Some(chunk) = response.chunk().await.map_err(failed)?
        {
            bytes.extend(chunk);
        }
        Ok((response.status(), serde_json::from_slice(&bytes).unwrap_or_default()))
    }

    fn form(&self, oauth: &OAuth) -> Result<BTreeMap<String, String>, McpError> {
        let by_client = oauth.grant_type() == GrantType::ClientCredentials;
        let assertion = oauth.private_key.as_ref().map(|key| assertion::signed(self, key)).transpose()?;
        let fields = [
            ("grant_type", Some(if by_client { "client_credentials" } else { "refresh_token" }.into())),
            ("refresh_token", self.refresh_token.clone().filter(|_| !by_client)),
            ("client_id", self.client_id.clone().filter(|_| assertion.is_none())),
            ("client_secret", self.client_secret.clone()),
            ("client_assertion_type", assertion.as_ref().map(|_| assertion::TYPE.into())),
            ("client_assertion", assertion),
            ("scope", oauth.scope.clone().filter(|_| oauth.grant_type() != GrantType::AuthorizationCode)),
            ("audience", oauth.audience.clone()),
            ("resource", self.resource.clone()),
        ];
        let given = fields
            .into_iter()
            .filter_map(|(name, value)| Some((name.into(), value.filter(|value| !value.is_empty())?)));
        Ok(oauth.extra_token_params.clone().into_iter().chain(given).collect())
    }

    /// Takes in a token endpoint's answer.
    pub(super) fn with_token(self, oauth: &OAuth, answer: &Value) -> Result<Self, McpError> {
        let name = oauth.token_field.as_deref().unwrap_or("access_token");
        let token = answer[name].as_str().ok_or_else(|| format!("its OAuth server's answer has no `{name}`"))?;
        let kind = answer[oauth.token_type_field.as_deref().unwrap_or("token_type")].as_str();
        let kind = kind.or(oauth.default_token_type.as_deref()).filter(|kind| !kind.eq_ignore_ascii_case("bearer"));
        let life = &answer[oauth.expires_in_field.as_deref().unwrap_or("expires_in")];
        let life = life.as_f64().or_else(|| life.as_str()?.parse().ok()).map(|seconds| seconds as u32);
        let skew = oauth.refresh_skew_seconds.unwrap_or(SKEW_SECONDS);
        Ok(Self {
            authorization: format!("{} {}", kind.unwrap_or("Bearer"), token.trim()),
            renew_at: life
                .filter(|life| *life > 0)
                .map(|life| Timestamp::now().as_second() + i64::from(life - skew.min(life / 2))),
            refresh_token: answer["refresh_token"].as_str().map(str::to_owned).or(self.refresh_token),
            ..self
        })
    }
}
