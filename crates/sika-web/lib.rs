//! The web UI, as the build script bundled it from `src`.

/// Each file's path and bytes. A path that ends in `.gz` is the gzipped form of the path before that.
pub static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
