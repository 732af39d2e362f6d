//! Ranks short texts against a query with BM25, in English and Chinese alike.

mod append;
mod terms;

use std::collections::{BTreeSet, HashMap};

pub use terms::terms;

/// How soon repeats of a term stop counting, and how much a text's length counts against it.
const SATURATION: f32 = 1.2;
const LENGTH_PENALTY: f32 = 0.75;
/// A hit that scores under this share of the best one is noise beside it.
const WEAK: f32 = 0.4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    /// The text's place among those that the index was made from.
    pub index: usize,
    /// From 0 to 1: the share of what a text that was all about the whole query would score.
    pub score: f32,
}

#[derive(Debug, Default)]
pub struct Index {
    /// For each term, the texts that hold it and how often.
    postings: HashMap<String, Vec<(usize, f32)>>,
    lengths: Vec<f32>,
}

impl Index {
    pub fn new(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut index = Self::default();
        for (place, text) in texts.into_iter().enumerate() {
            let terms = terms(text.as_ref());
            index.lengths.push(terms.len() as f32);
            for term in terms {
                let postings = index.postings.entry(term).or_default();
                match postings.last_mut() {
                    Some((last, count)) if *last == place => *count += 1.0,
                    _ => postings.push((place, 1.0)),
                }
            }
        }
        index
    }

    /// Every text that shares a term with the query, best first. Ties keep the texts' order.
    pub fn search(&self, query: &str) -> Vec<Hit> {
        let total = self.lengths.len() as f32;
        let usual_length = self.lengths.iter().sum::<f32>() / total;
        let (mut scores, mut ceiling) = (vec![0.0; self.lengths.len()], 0.0);
        for term in BTreeSet::from_iter(terms(query)) {
            let postings = self.postings.get(&term).map_or(&[][..], Vec::as_slice);
            let holders = postings.len().max(1) as f32;
            let rarity = (1.0 + (total - holders + 0.5) / (holders + 0.5)).ln();
            ceiling += rarity;
            for &(place, count) in postings {
                let length = 1.0 - LENGTH_PENALTY + LENGTH_PENALTY * self.lengths[place] / usual_length;
                scores[place] += rarity * count / (count + SATURATION * length);
            }
        }
        let found = scores.into_iter().enumerate().filter(|(_, score)| *score > 0.0);
        let mut hits: Vec<Hit> = found.map(|(index, score)| Hit { index, score: score / ceiling }).collect();
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        hits
    }

    /// The best few, without those that are far weaker than the first.
    pub fn best(&self, query: &str, limit: usize) -> Vec<Hit> {
        let mut hits = self.search(query);
        let floor = hits.first().map_or(0.0, |first| first.score * WEAK);
        hits.retain(|hit| hit.score >= floor);
        hits.truncate(limit);
        hits
    }
}
