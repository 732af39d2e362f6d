//! Lets an index grow without reading its texts again.

use super::Index;

impl Index {
    /// Takes in the texts of `other`, after its own.
    pub fn append(&mut self, other: Self) {
        let offset = self.lengths.len();
        self.lengths.extend(other.lengths);
        for (term, postings) in other.postings {
            let moved = postings.into_iter().map(|(place, count)| (place + offset, count));
            self.postings.entry(term).or_default().extend(moved);
        }
    }
}
