//! Turns a remembered procedure into a skill, which the user can then edit and share.

use serde_json::json;

use super::{Fact, Memory, missing};
use crate::setup::blocking;
use crate::{HarnessError, clip, skills::Skills};

const DESCRIPTION_CHARS: usize = 300;

impl Memory {
    /// The skill takes the fact's place.
    pub async fn promote(&self, id: &str, name: String, skills: Skills) -> Result<(), HarnessError> {
        let Fact { content, .. } =
            self.facts().await?.into_iter().find(|fact| fact.id == id).ok_or_else(|| missing(id))?;
        // A procedure reads "When <kind of task>: <steps>".
        let occasion = clip::head(content.split([':', '：']).next().unwrap_or_default(), DESCRIPTION_CHARS);
        let text = format!("---\nname: {}\ndescription: {}\n---\n\n{content}\n", json!(name), json!(occasion));
        blocking(move || match skills.get(&name) {
            Ok(_) => Err(HarnessError::Conflict(format!("there is a skill `{name}` already"))),
            Err(_) => Ok(skills.own_folder().write(&name, &text, "create")?),
        })
        .await?;
        let id = id.to_owned();
        Ok(self.edit(move |shelf| shelf.remove(&id).map(drop)).await?)
    }
}
