//! A whole memory as one JSON document, which is DeerFlow's version 1.0.

use serde_json::{Value, json};
use sika_store::{ShelfEdit, StoreError};

use super::fact::{Profile, SECTIONS, Section, profile_in};
use super::{Fact, Memory, edit_profile, shelve};
use crate::HarnessError;

impl Memory {
    pub async fn export(&self) -> Result<Value, StoreError> {
        let shelf = self.store.shelf(&self.facts).await?;
        let updated = shelf.as_ref().map(|shelf| shelf.updated_at.to_string()).unwrap_or_default();
        let mut profile = shelf.map(|shelf| profile_in(&shelf.details)).unwrap_or_default();
        let mut document = json!({"version": "1.0", "lastUpdated": updated});
        for (group, name) in SECTIONS {
            document[group][name] = json!(profile.remove(name).unwrap_or_default());
        }
        document["facts"] = json!(self.facts().await?);
        Ok(document)
    }

    /// Takes in a document, whole or not at all, and returns how many facts and summaries were new.
    /// Unless it `replaces` the memory, what is there stays as it is.
    pub async fn import(&self, document: &Value, replaces: bool) -> Result<usize, HarnessError> {
        let (sections, facts) = read(document)?;
        let write = move |shelf: &mut ShelfEdit| {
            if replaces {
                shelf.details().take();
                shelf.clear()?;
            }
            let mut new = 0;
            edit_profile(shelf, |profile| {
                let own = std::mem::replace(profile, sections);
                new = profile.keys().filter(|name| !own.contains_key(*name)).count();
                profile.extend(own);
            });
            for fact in facts {
                new += usize::from(shelf.with_source(&fact.id)?.is_none() && shelve(shelf, &fact, None)?.is_none());
            }
            Ok(new)
        };
        Ok(self.edit(write).await?)
    }
}

fn read(document: &Value) -> Result<(Profile, Vec<Fact>), HarnessError> {
    let facts = &document["facts"];
    if !facts.is_array() && (!facts.is_null() || !document["user"].is_object() && !document["history"].is_object()) {
        return Err(HarnessError::Invalid("this is not a memory file: it has no list of `facts`".into()));
    }
    let mut profile = Profile::new();
    for (group, name) in SECTIONS {
        let field = |key| document[group][name][key].as_str().unwrap_or_default();
        let section = Section::new(name, field("summary")).map_err(|error| within(name, error))?;
        let updated_at =
            field("updatedAt").parse::<jiff::Timestamp>().map_or(section.updated_at, |time| time.to_string());
        profile.insert(name.into(), Section { updated_at, ..section });
    }
    profile.retain(|_, section| !section.summary.is_empty());
    let fact = |(fact, number): (&Value, u64)| {
        Fact::read(fact.clone()).map_err(|error| within(&format!("fact {number}"), error))
    };
    Ok((profile, facts.as_array().into_iter().flatten().zip(1..).map(fact).collect::<Result<_, _>>()?))
}

fn within(part: &str, error: HarnessError) -> HarnessError {
    HarnessError::Invalid(format!("{part}: {error}"))
}
