//! Retrieval, as memory, past conversations and the knowledge base share it: text is cut into
//! passages, and an [`Index`] finds them by their words and by the vectors of an [`Encoder`].

mod chunks;
mod encoder;
mod index;
mod vector;

pub use chunks::{MAX_PASSAGE_TOKENS, pieces};
pub use encoder::{Encoder, LOCAL_MODEL, LocalModel};
pub use index::{Index, Item};
pub use vector::Vector;
