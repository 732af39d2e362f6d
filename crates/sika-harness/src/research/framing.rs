//! The start: whether there is anything to research, what exactly, and a first look at the web.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sika_core::{Event, one_line};
use sika_sandbox::UPLOADS;
use sika_workflow::{Halt, INPUT_QUESTION, Step, ToolUse, Values, Work};

use super::{Brief, Format, NAME, Research, Style, assignment, decide, survive, tagged};
use crate::citations::Sources;
use crate::{clip, transcript};

const MAX_CONVERSATION_TOKENS: u64 = 8000;
const MAX_QUERY_CHARS: usize = 300;
const MAX_UPLOADS_LISTED: usize = 50;

#[derive(Deserialize, JsonSchema)]
struct Decision {
    action: Action,
    /// Your reply, your question to the user, or the request restated so that it stands alone
    text: String,
    /// The user's language
    language: String,
    /// One web search that gives an overview
    search: Option<String>,
    style: Option<Style>,
    /// Only those asked for. pptx is slides and wav a podcast
    #[serde(default)]
    formats: Vec<Format>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Reply,
    Ask,
    Research,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Framed {
    answer: Option<String>,
    brief: Option<Brief>,
    search: Option<String>,
    /// For the user, before anything else is done.
    doubt: Option<String>,
}

pub async fn coordinate(asked: Research, step: Step) -> Result<Framed, Halt> {
    let (assignment, run) = (assignment(&step)?, step.run());
    let conversation = run.state(|state| transcript::within(state.context().messages(), MAX_CONVERSATION_TOKENS));
    let material = tagged("conversation", &conversation) + &uploads(&step).await? + &tagged("request", &asked.question);
    let decision: Decision = decide(&step, None, include_str!("prompts/coordinate.md"), &material).await?;
    if run.state(|state| state.title().is_none_or(|title| title == NAME)) {
        step.emit(Event::Title(one_line(&asked.question)));
    }
    let Decision { action, mut text, language, .. } = decision;
    if action == Action::Reply {
        text = Sources::check(assignment, run, &text).await?.marked(&text);
        step.say(&text);
        return Ok(Framed { answer: Some(text), ..Framed::default() });
    }
    let mut formats = asked.formats.unwrap_or_else(|| [Format::Pdf].into_iter().chain(decision.formats).collect());
    formats.sort();
    formats.dedup();
    let (question, doubt) = match action {
        Action::Ask => (asked.question, Some(text).filter(|_| !assignment.options.unattended)),
        _ if text.trim() == asked.question.trim() => (text, None),
        _ => (format!("{text}\n\nIn the user's words: {}", asked.question), None),
    };
    let brief = Brief { question, language, style: asked.style.or(decision.style), formats };
    Ok(Framed { answer: None, brief: Some(brief), search: decision.search, doubt })
}

#[derive(Deserialize, JsonSchema)]
pub struct Unsettled {
    brief: Brief,
    search: Option<String>,
    doubt: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Background {
    pub brief: Brief,
    pub background: String,
}

pub async fn look(Unsettled { mut brief, mut search, doubt }: Unsettled, step: Step) -> Result<Background, Halt> {
    if let Some(doubt) = doubt {
        let question = json!({"type": INPUT_QUESTION, "text": doubt});
        let answer = step.ask("doubt", question).await?;
        let answer = answer.as_str().map_or_else(|| answer.to_string(), str::to_owned);
        search = Some(format!("{answer} {}", search.as_ref().unwrap_or(&brief.question)));
        brief.question += &format!("\n\nAsked “{doubt}”, the user said: {answer}");
    }
    let query = clip::head(search.as_ref().unwrap_or(&brief.question), MAX_QUERY_CHARS);
    let args = Values::from_iter([("query".into(), query.into())]);
    let found = step.perform("search", Work::Tool(ToolUse { name: "web_search".into(), args, json: false })).await;
    let found = survive(found)?.map(|found| found.as_str().unwrap_or_default().to_owned());
    let found = found.unwrap_or_else(|problem| format!("It failed: {problem}"));
    Ok(Background { brief, background: uploads(&step).await? + &tagged("first_search", &found) })
}

pub async fn uploads(step: &Step) -> Result<String, Halt> {
    let files = assignment(step)?.setup.with_files(step.run(), |files| files.list(UPLOADS)).await.unwrap_or_default();
    let mut paths: Vec<&str> = files.iter().take(MAX_UPLOADS_LISTED).map(|file| file.path.as_str()).collect();
    paths.extend((files.len() > MAX_UPLOADS_LISTED).then_some("and more in that folder"));
    Ok(tagged("uploads", &paths.join("\n")))
}
