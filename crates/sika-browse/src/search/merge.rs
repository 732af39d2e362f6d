//! Makes one list of several providers' hits.

use std::collections::HashMap;

use url::Url;

use super::query::Hit;

/// The usual constant of reciprocal rank fusion: agreement counts for more than a first place.
const RANK_OFFSET: f64 = 60.0;
const TRACKING: [&str; 5] = ["utm_", "gclid", "fbclid", "msclkid", "srsltid"];

/// Each page once, the best first. A tie goes to the earlier list.
pub fn merge(lists: Vec<Vec<Hit>>) -> Vec<Hit> {
    let (mut scored, mut places) = (Vec::<(f64, Hit)>::new(), HashMap::new());
    for (rank, hit) in lists.into_iter().flat_map(|hits| hits.into_iter().enumerate()) {
        let place = *places.entry(identity(&hit)).or_insert(scored.len());
        if place == scored.len() {
            scored.push((0.0, hit));
        }
        scored[place].0 += 1.0 / (RANK_OFFSET + rank as f64);
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().map(|(_, hit)| hit).collect()
}

/// What two addresses of one page or image have in common. None if it is no web address.
pub fn identity(hit: &Hit) -> Option<String> {
    let url = Url::parse(if hit.image_url.is_empty() { &hit.url } else { &hit.image_url }).ok()?;
    let host = url.host_str().filter(|_| matches!(url.scheme(), "http" | "https"))?.trim_start_matches("www.");
    let is_tracking = |name: &str| TRACKING.iter().any(|prefix| name.starts_with(prefix));
    let mut query: Vec<_> = url.query_pairs().filter(|(name, _)| !is_tracking(name)).collect();
    query.sort();
    Some(format!(
        "{:?}",
        (host, url.port(), url.path().trim_end_matches('/'), query, crate::fetch::route_fragment(&url))
    ))
}
