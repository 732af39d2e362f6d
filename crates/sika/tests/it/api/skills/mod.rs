//! Skills, as the agent, a client and the command line meet them.

mod command;
mod loading;
mod policy;
mod routes;
mod typed;

use serde_json::json;
use sika_testkit::Turn;

use crate::agent::rig::{PLAIN, Played, Rig};
use crate::spine::rig::{Exit, sika};

const OWN: &str = ".sika/users/default/skills/custom";

fn skill_md(name: &str, keys: &str) -> String {
    format!("---\nname: {name}\ndescription: Does the {name} job.\n{keys}\n---\nSteps of {name}.\n")
}

fn load(name: &str) -> Turn {
    Turn::call("skill", json!({"name": name}))
}

impl Rig {
    /// Puts a skill in the owner's folder, with these keys in its front matter.
    fn skill(&self, name: &str, keys: &str) {
        self.home.write(format!("{OWN}/{name}/SKILL.md"), skill_md(name, keys));
    }

    /// Plays the turns for a message that starts with `start`.
    async fn play_after(&self, start: &str, turns: impl IntoIterator<Item = Turn>) -> Played {
        let script = self.model.script(turns);
        self.say(&format!("{start}{}", script.prompt()), script, PLAIN).await
    }

    async fn skills_command(&self, arguments: &[&str]) -> Exit {
        Exit::of(sika(&self.home, &["skills"]).args(arguments)).await
    }
}
