//! Every provider against its mock: full, empty, paged, rate-limited and blocked.

use serde_json::{Value, json};

use crate::fixture::{Web, mocked};
use crate::mocks::Parts;
use crate::site::Site;

const SEARCH: [&str; 8] = ["arxiv", "brave", "duckduckgo", "exa", "firecrawl", "searxng", "serper", "tavily"];
const IMAGES: [&str; 6] = ["brave", "duckduckgo", "firecrawl", "searxng", "serper", "tavily"];
const READERS: [&str; 4] = ["exa", "firecrawl", "jina", "tavily"];

/// Each provider with each tool that it serves.
fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    let serving = |tool, providers: &'static [&str]| providers.iter().map(move |&provider| (tool, provider));
    serving("web_search", &SEARCH).chain(serving("image_search", &IMAGES)).chain(serving("web_fetch", &READERS))
}

async fn through(tool: &str, provider: &'static str, options: Value) -> (Site, Web) {
    let (site, mut entry) = mocked(provider).await;
    entry.as_object_mut().unwrap().extend(options.as_object().cloned().unwrap_or_default());
    (site, Web::new(json!({if tool == "web_fetch" { "fetch" } else { "search" }: [entry]})))
}

/// Arguments for any of the tools. The address goes only to a mock, in the body of a request.
fn about(word: &str) -> Value {
    json!({"query": word, "url": format!("https://site.example/{word}")})
}

#[tokio::test]
async fn searches_give_results_in_order_from_as_many_pages_as_it_takes() {
    for provider in SEARCH {
        let (site, web) = through("web_search", provider, Value::Null).await;
        assert_eq!(web.search("web_search", about("茶 & cake")).await["results"].as_array().unwrap().len(), 5);
        assert_eq!(site.asked().len(), 1, "{provider}");

        let found = web.search("web_search", json!({"query": "tea", "max_results": 25})).await;
        let results = found["results"].as_array().unwrap();
        assert_eq!(results.len(), if provider == "tavily" { 20 } else { 25 }, "{provider}");
        for (result, wanted) in results.iter().zip((0..).map(Parts::of)) {
            assert_eq!((&result["title"], &result["url"]), (&wanted.title.into(), &wanted.url.into()), "{provider}");
            assert!(result["content"].as_str().unwrap().ends_with(&wanted.text), "{provider}: {result}");
        }
    }
}

#[tokio::test]
async fn image_searches_give_the_images_themselves() {
    for provider in IMAGES {
        let (_site, web) = through("image_search", provider, json!({"safesearch": "moderate"})).await;
        let (found, wanted) = (web.search("image_search", about("tea")).await, Parts::of(4));
        let last = found["results"].as_array().unwrap().last().unwrap();
        assert_eq!((&last["title"], &last["image_url"]), (&wanted.title.into(), &wanted.image.into()), "{provider}");
        assert!(last["url"] == wanted.url || provider == "tavily", "{provider}: {last}");
    }
}

#[tokio::test]
async fn readers_give_a_page_in_parts_and_tell_of_the_sites_refusal() {
    for provider in READERS {
        let (site, web) = through("web_fetch", provider, Value::Null).await;
        let first = web.fetch("https://site.example/report").await;
        assert!(
            first.contains("Title: Report") && first.contains("Paragraph 0.") && first.ends_with("part=2."),
            "{first}"
        );
        let second = web.text("web_fetch", json!({"url": "https://site.example/report", "part": 2})).await;
        assert!(second.contains("Paragraph 999.") && site.asked().len() == 1, "{provider}");
        web.fails("web_fetch", about("gone"), "404").await;
        web.fails("web_fetch", about("guarded"), "blocked").await;
        web.fails("web_fetch", about("empty"), "the page is empty").await;
    }
}

#[tokio::test]
async fn finding_nothing_is_an_empty_result() {
    for (tool, provider) in all().filter(|(tool, _)| *tool != "web_fetch") {
        let (_site, web) = through(tool, provider, Value::Null).await;
        assert_eq!(web.search(tool, about("empty")).await["results"], json!([]), "{tool} of {provider}");
    }
}

#[tokio::test]
async fn a_provider_that_limits_or_blocks_gives_an_error_and_is_left_alone() {
    for (tool, provider) in all() {
        for (word, cause) in [("limited", "rate limit reached; try again in"), ("blocked", "the request was blocked")] {
            let (site, web) = through(tool, provider, Value::Null).await;
            web.fails(tool, about(word), &format!("{provider}: {cause}")).await;
            web.fails(tool, about("tea"), "try again in").await;
            assert_eq!(site.asked().len(), 1, "{tool} of {provider}");
        }
    }
}

#[tokio::test]
async fn a_changed_format_or_a_hidden_failure_is_no_empty_result() {
    for (tool, provider) in all() {
        through(tool, provider, Value::Null).await.1.fails(tool, about("changed"), provider).await;
    }
    through("web_search", "searxng", Value::Null)
        .await
        .1
        .fails("web_search", about("empty suspended"), "CAPTCHA")
        .await;
    through("web_fetch", "jina", Value::Null).await.1.fails("web_fetch", about("unwell"), "HTTP 502").await;
    through("web_search", "arxiv", Value::Null).await.1.fails("web_search", about("malformed"), "bad query").await;
}

#[tokio::test]
async fn keys_come_from_the_entry_or_the_environment_and_stay_out_of_errors() {
    for provider in ["brave", "exa", "firecrawl", "serper", "tavily"] {
        let (_site, web) = through("web_search", provider, json!({"api_key": "wrong-key"})).await;
        web.fails("web_search", about("tea"), "HTTP 401: Unauthorized: [key]; check `api_key`").await;
    }
    let (_site, web) = through("web_search", "exa", json!({"api_key": ""})).await;
    assert_eq!(web.search("web_search", about("tea")).await["results"][0]["date"], "2025-03-04");
}

#[tokio::test]
async fn options_reach_each_provider_in_its_own_words() {
    let options =
        json!({"region": "cn", "language": "zh", "safesearch": "on", "search_type": "fast", "max_results": 3});
    let wanted = [
        (
            "brave",
            json!({"q": "tea !w", "count": "3", "country": "cn", "search_lang": "zh", "safesearch": "strict", "freshness": "pw"}),
        ),
        ("duckduckgo", json!({"q": "tea \"!w\"", "kl": "cn", "kp": "1", "df": "w"})),
        ("exa", json!({"query": "tea !w", "numResults": "3", "type": "fast"})),
        ("firecrawl", json!({"query": "tea !w", "limit": "3", "tbs": "qdr:w"})),
        ("searxng", json!({"q": "tea !w", "language": "zh", "safesearch": "2", "time_range": "week"})),
        ("serper", json!({"q": "tea !w", "gl": "cn", "hl": "zh", "tbs": "qdr:w"})),
        ("tavily", json!({"query": "tea !w", "max_results": "3", "time_range": "week"})),
    ];
    for (provider, fields) in wanted {
        let (site, web) = through("web_search", provider, options.clone()).await;
        web.search("web_search", json!({"query": "tea !w", "time_range": "week"})).await;
        for (name, value) in fields.as_object().unwrap() {
            assert_eq!(site.asked()[0].field(name), *value, "{name} of {provider}");
        }
    }
}

#[tokio::test]
async fn plain_words_are_put_into_arxivs_query_language() {
    let (site, web) = through("web_search", "arxiv", Value::Null).await;
    let sent = async |query: &str, time_range: Option<&str>| {
        let found = web.search("web_search", json!({"query": query, "time_range": time_range})).await;
        assert_eq!(found["results"][0]["content"], "A, B, C, et al. Tea & cake 0");
        site.asked().pop().unwrap().field("search_query")
    };
    assert_eq!(
        sent(r#"The "mixture of experts" (GPT-4): why?"#, None).await,
        r#"all:"mixture of experts" AND all:GPT-4 AND all:why"#
    );
    assert_eq!(sent("au:hinton OR ti:capsule", None).await, "au:hinton OR ti:capsule");
    assert!(sent("tea", Some("year")).await.starts_with("(all:tea) AND submittedDate:[20"));
}
