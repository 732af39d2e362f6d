//! The figures of `docs/memory.md`. Run it with `--release`:
//!
//! - `speed`: a search of 100,000 passages
//! - `locomo FOLDER [MODEL_FOLDER]`: recall on the LoCoMo conversations, one JSON file each
//! - `embed MODEL_FOLDER`: the vectors of a JSON list of texts on stdin

use std::collections::HashMap;
use std::error::Error;
use std::path::Path;
use std::time::Instant;

use serde_json::Value;
use sika_memory::{Encoder, Index, Item, Vector};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// The conversations on which the weights were chosen.
const TUNED_ON: [&str; 3] = ["26.json", "30.json", "41.json"];

fn main() -> Result {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let load = |folder: &&str| Encoder::load(Path::new(folder));
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["speed"] => speed(),
        ["locomo", folder, model @ ..] => locomo(Path::new(folder), model.first().map(load).transpose()?.as_ref())?,
        ["embed", model] => {
            let texts: Vec<String> = serde_json::from_reader(std::io::stdin())?;
            serde_json::to_writer(std::io::stdout(), &load(model)?.embed(&texts)?)?;
        }
        _ => return Err("give `speed`, `locomo FOLDER [MODEL_FOLDER]` or `embed MODEL_FOLDER`".into()),
    }
    Ok(())
}

fn speed() {
    // Word n is about n times rarer than the commonest, as in a real language.
    let words = |count| (0..count).map(|_| format!("w{} ", 50_000f32.powf(fastrand::f32()) as u32)).collect::<String>();
    let vector = || Vector::new(&[(); 384].map(|()| fastrand::f32() - 0.5));
    fastrand::seed(1);
    let (mut index, start) = (Index::default(), Instant::now());
    for id in 0..100_000 {
        index.add(Item { id, group: &(id / 20).to_string(), text: &words(30) });
        index.set_vector(id, vector());
    }
    println!("indexing: {:.1?}", start.elapsed());
    let time = |_| {
        let (query, vector, start) = (words(8), vector(), Instant::now());
        assert_eq!(index.search(&query, Some(&vector), "", 10).len(), 10);
        start.elapsed()
    };
    let mut times: Vec<_> = (0..200).map(time).collect();
    times.sort();
    println!("search: least {:.1?}, median {:.1?}, 95th percentile {:.1?}", times[0], times[100], times[190]);
}

fn locomo(folder: &Path, encoder: Option<&Encoder>) -> Result {
    let (mut tuned, mut held_out) = (Vec::new(), Vec::new());
    for file in folder.read_dir()? {
        let path = file?.path();
        let set = if TUNED_ON.iter().any(|name| path.ends_with(name)) { &mut tuned } else { &mut held_out };
        set.extend(recalls(&serde_json::from_slice(&std::fs::read(path)?)?, encoder)?);
    }
    for (name, recalls) in [("tuned on", tuned), ("held out", held_out)] {
        println!("{name}: {:.3} over {} questions", recalls.iter().sum::<f32>() / recalls.len() as f32, recalls.len());
    }
    Ok(())
}

/// For each question, the share of its evidence that is among the first ten hits.
fn recalls(conversation: &Value, encoder: Option<&Encoder>) -> Result<Vec<f32>> {
    let (mut index, mut ids, mut texts) = (Index::default(), HashMap::new(), Vec::new());
    for session in (1..100).map(|number| format!("session_{number}")) {
        for turn in list(&conversation[&session]) {
            let (id, said) = (texts.len() as i64, format!("{}: {}", text(&turn["speaker"]), text(&turn["text"])));
            index.add(Item { id, group: &session, text: &said });
            ids.insert(text(&turn["dia_id"]), id);
            texts.push(said);
        }
    }
    vectors(&texts, encoder)?.into_iter().zip(0..).for_each(|(vector, id)| index.set_vector(id, vector));
    let questions: Vec<&Value> = list(&conversation["qa"]).filter(|question| question["category"] != 5).collect();
    let asked: Vec<&str> = questions.iter().map(|question| text(&question["question"])).collect();
    let vectors = vectors(&asked, encoder)?;
    let recall = |(place, question): (usize, &&Value)| {
        let named = list(&question["evidence"]).flat_map(|turns| text(turns).split([';', ' ']));
        let evidence: Vec<i64> = named.filter_map(|turn| ids.get(turn).copied()).collect();
        let hits = index.search(asked[place], vectors.get(place), "", 10);
        let found = evidence.iter().filter(|id| hits.iter().any(|hit| hit.0 == **id)).count();
        (!evidence.is_empty()).then(|| found as f32 / evidence.len() as f32)
    };
    Ok(questions.iter().enumerate().filter_map(recall).collect())
}

/// None without an encoder.
fn vectors(texts: &[impl AsRef<str>], encoder: Option<&Encoder>) -> Result<Vec<Vector>> {
    let batches = encoder.into_iter().flat_map(|encoder| texts.chunks(16).map(|batch| encoder.embed(batch)));
    Ok(batches.collect::<std::io::Result<Vec<_>>>()?.iter().flatten().map(|values| Vector::new(values)).collect())
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
