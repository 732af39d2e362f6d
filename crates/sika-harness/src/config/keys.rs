//! Finds the keys that a config has and Sika does not read, so that none is ignored in silence.

use serde_json::Value;

/// How alike two spellings must be for one to be taken as a slip for the other.
const LIKENESS: f64 = 0.75;

/// Removes the keys that `schema` lacks, and returns warnings that name them.
pub fn remove_unknown(document: &mut Value, schema: &Value) -> Vec<String> {
    let mut found = Found::default();
    found.visit(document, schema, "");
    if !found.unused.is_empty() {
        found.misspelt.push(format!("these config keys have no effect in Sika: {}", found.unused.join(", ")));
    }
    found.misspelt
}

#[derive(Default)]
struct Found {
    misspelt: Vec<String>,
    unused: Vec<String>,
}

impl Found {
    fn visit(&mut self, value: &mut Value, schema: &Value, path: &str) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.visit(item, &schema["items"], path)),
            Value::Object(_) if schema["type"] == "array" => self.visit(value, &schema["items"], path),
            // A section that refuses unknown keys does so itself.
            Value::Object(_) if schema["additionalProperties"] == false => {}
            Value::Object(fields) => {
                let given: Vec<String> = fields.keys().cloned().collect();
                fields.retain(|key, field| {
                    let inner = match schema["properties"].as_object() {
                        None => &schema["additionalProperties"],
                        Some(known) if known.contains_key(key) => &known[key],
                        Some(known) => {
                            self.report(path, key, field, known.keys().filter(|known| !given.contains(known)));
                            return false;
                        }
                    };
                    self.visit(field, inner, &format!("{path}{key}."));
                    true
                });
            }
            _ => {}
        }
    }

    fn report<'a>(&mut self, path: &str, key: &str, value: &Value, candidates: impl Iterator<Item = &'a String>) {
        let likeness = |known: &'a String| (strsim::normalized_damerau_levenshtein(&key.to_lowercase(), known), known);
        let nearest =
            candidates.map(likeness).max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(score, _)| *score >= LIKENESS);
        let name = format!("{path}{key}");
        if let Some((_, known)) = nearest {
            self.misspelt.push(format!("the config key `{name}` is unknown; did you mean `{path}{known}`?"));
        } else if !value.is_null() && value["enabled"] != false && !self.unused.contains(&name) {
            // What is empty or switched off asks for nothing that Sika fails to do.
            self.unused.push(name);
        }
    }
}
