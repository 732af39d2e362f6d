//! The providers, and the facts about each that do not depend on a request.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::pace::Rate;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    /// Sika's own fetch.
    #[default]
    Direct,
    Arxiv,
    Brave,
    Duckduckgo,
    Exa,
    Firecrawl,
    Jina,
    Searxng,
    Serper,
    Tavily,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    Search,
    Images,
    Fetch,
}

impl Job {
    pub const ALL: [Self; 3] = [Self::Search, Self::Images, Self::Fetch];

    pub fn tool(self) -> &'static str {
        ["web_search", "image_search", "web_fetch"][self as usize]
    }

    /// The key under `web` that lists its providers.
    pub fn key(self) -> &'static str {
        ["search", "images", "fetch"][self as usize]
    }
}

/// Where a provider's key comes from, and the header that carries it.
pub(crate) struct KeyUse {
    pub variable: &'static str,
    pub header: &'static str,
}

impl Provider {
    pub fn does(self, job: Job) -> bool {
        match self {
            Self::Direct | Self::Jina => job == Job::Fetch,
            Self::Arxiv => job == Job::Search,
            Self::Brave | Self::Duckduckgo | Self::Searxng | Self::Serper => job != Job::Fetch,
            Self::Exa => job != Job::Images,
            Self::Firecrawl | Self::Tavily => true,
        }
    }

    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(crate) fn base_url(self, job: Job) -> Option<&'static str> {
        Some(match self {
            Self::Direct => return None,
            Self::Arxiv => "https://export.arxiv.org",
            Self::Brave => "https://api.search.brave.com",
            Self::Duckduckgo if job == Job::Images => "https://duckduckgo.com",
            Self::Duckduckgo => "https://html.duckduckgo.com",
            Self::Exa => "https://api.exa.ai",
            Self::Firecrawl => "https://api.firecrawl.dev",
            Self::Jina => "https://r.jina.ai",
            Self::Searxng => "http://localhost:8088",
            Self::Serper => "https://google.serper.dev",
            Self::Tavily => "https://api.tavily.com",
        })
    }

    pub(crate) fn key_use(self) -> Option<KeyUse> {
        let (variable, header) = match self {
            Self::Direct | Self::Arxiv | Self::Duckduckgo | Self::Searxng => return None,
            Self::Brave => ("BRAVE_SEARCH_API_KEY", "x-subscription-token"),
            Self::Exa => ("EXA_API_KEY", "x-api-key"),
            Self::Firecrawl => ("FIRECRAWL_API_KEY", "authorization"),
            Self::Jina => ("JINA_API_KEY", "authorization"),
            Self::Serper => ("SERPER_API_KEY", "x-api-key"),
            Self::Tavily => ("TAVILY_API_KEY", "authorization"),
        };
        Some(KeyUse { variable, header })
    }

    /// About what the smallest plan allows.
    pub(crate) fn rate(self, has_key: bool) -> Rate {
        let (requests, seconds) = match self {
            Self::Arxiv => (1, 3),
            Self::Brave | Self::Duckduckgo => (1, 1),
            Self::Direct | Self::Exa | Self::Searxng | Self::Serper => (5, 1),
            Self::Jina if !has_key => (20, 60),
            Self::Firecrawl | Self::Jina | Self::Tavily => (100, 60),
        };
        Rate { requests, per: Duration::from_secs(seconds) }
    }
}
