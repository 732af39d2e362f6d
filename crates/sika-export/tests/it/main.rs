//! Exports, read back.

mod documents;
mod podcast;
mod slides;

use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use sika_export::{Error, Exported, Limits, Source, Speech, export};

const CHART: &[u8] = include_bytes!("../../../../examples/export/chart.png");

async fn attempt(markdown: &str, name: &str, speech: &Speech) -> Result<Exported, Error> {
    let read = |path: &str| match path {
        "chart.png" => Ok(CHART.to_vec()),
        "cut.png" => Ok(CHART[..900].to_vec()),
        _ => Err("no such file".into()),
    };
    export(Source::new(markdown, read)?, name, speech, Limits::default()).await
}

async fn made(markdown: &str, name: &str) -> Exported {
    attempt(markdown, name, &Speech::default()).await.expect("it exports")
}

async fn text(markdown: &str, name: &str) -> String {
    String::from_utf8_lossy(&made(markdown, name).await.files[0].1).into()
}

/// The XML parts of an Office file, each of which must be well formed.
async fn parts(markdown: &str, name: &str) -> BTreeMap<String, String> {
    let mut zip = zip::ZipArchive::new(Cursor::new(made(markdown, name).await.files.remove(0).1)).expect("a zip file");
    let mut parts = BTreeMap::new();
    for index in 0..zip.len() {
        let (mut file, mut xml) = (zip.by_index(index).expect("a part"), String::new());
        if !file.name().contains("/media/") {
            file.read_to_string(&mut xml).expect("UTF-8");
            roxmltree::Document::parse(&xml).unwrap_or_else(|error| panic!("{}: {error}", file.name()));
            parts.insert(file.name().to_owned(), xml);
        }
    }
    parts
}

fn words(xml: &str) -> String {
    let tree = roxmltree::Document::parse(xml).expect("XML");
    tree.descendants().filter(|node| node.is_text()).filter_map(|node| node.text()).collect()
}

#[track_caller]
fn assert_has(whole: &str, parts: &[&str]) {
    for part in parts {
        assert!(whole.contains(part), "no {part:?} in:\n{whole}");
    }
}
