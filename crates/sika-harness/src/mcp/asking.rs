//! A server's question in the middle of a call. It is put to the user as a clarification, which
//! every client can show, while the call stays open. The agent then relays the reply, which may be
//! plain words, as the values of the server's form.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sika_core::{Event, Run, Stop, ToolContext, ToolError, ToolOutput, TypedTool, async_trait};
use sika_mcp::{Answer, McpError, Question, Step};

use super::Toolset;
use super::tool::Visit;
use crate::clip;
use crate::middleware::clarification::AskClarification;

const OPEN: &str = "mcp_questions";

#[derive(Serialize, Deserialize)]
struct Open {
    question: Question,
    /// The model's reply whose call led to it.
    asked_in: String,
    /// One that came after the server had stopped waiting, for when it asks again.
    late_answer: Option<Answer>,
}

/// By server.
fn open(run: &Run) -> BTreeMap<String, Open> {
    run.state(|state| state.get(OPEN)).unwrap_or_default()
}

async fn set(run: &Run, server: &str, question: Option<Open>) -> Result<(), Stop> {
    let mut all = open(run);
    all.remove(server);
    all.extend(question.map(|question| (server.to_owned(), question)));
    Ok(run.append([Event::set(OPEN, json!(all))]).await?)
}

fn this_reply(run: &Run) -> String {
    run.state(|state| state.open_reply().map(|reply| reply.id.clone())).unwrap_or_default()
}

pub fn is_open(run: &Run) -> bool {
    !open(run).is_empty()
}

/// A new call to a server gives up its earlier, unanswered question.
pub async fn move_on(visit: &Visit<'_>) -> Result<(), Stop> {
    if open(visit.run)
        .get(visit.server())
        .is_some_and(|open| open.late_answer.is_none() && open.asked_in != this_reply(visit.run))
    {
        visit.session.abandon();
        set(visit.run, visit.server(), None).await?;
    }
    Ok(())
}

pub async fn drop_all(toolset: &Toolset, run: &Run) -> Result<(), Stop> {
    let hub = &toolset.setup.mcp.hub;
    for server in open(run).keys() {
        if let Some(session) = hub.link(&toolset.user, server).and_then(|link| hub.open_session(&link, &run.workspace))
        {
            session.abandon();
        }
        set(run, server, None).await?;
    }
    Ok(())
}

/// Asks the user, or else answers at once and adds what comes of that to `steps`.
pub async fn meet(
    visit: &Visit<'_>,
    question: Question,
    steps: &mut Vec<Result<Step, McpError>>,
) -> Result<ToolOutput, ToolError> {
    let (run, server, message) = (visit.run, visit.server(), clip::head(&question.message, 2000));
    let (answer, remark) = match open(run).remove(server) {
        _ if !visit.toolset.can_ask => {
            (Answer::Cancel, format!("[`{server}` asked, with nobody there to answer: {message}]"))
        }
        Some(Open { late_answer: Some(answer), question: old, .. }) if old.is_like(&question) => {
            set(run, server, None).await?;
            (answer, String::new())
        }
        Some(open) if open.late_answer.is_none() && open.asked_in == this_reply(run) => {
            return Ok(ToolOutput::text(format!(
                "This call waits for the same answer. {} gives its result.",
                Relay::NAME
            )));
        }
        _ => {
            let open = Open { question: question.clone(), asked_in: this_reply(run), late_answer: None };
            set(run, server, Some(open)).await?;
            return ask(visit, &question).await;
        }
    };
    visit.session.answer(&question, answer);
    steps.extend(visit.reporting(visit.session.resume()).await);
    Ok(ToolOutput::text(remark))
}

async fn ask(visit: &Visit<'_>, question: &Question) -> Result<ToolOutput, ToolError> {
    let page =
        question.url.as_ref().map(|url| format!("\n\nGo to {url:.2000} if you trust it, and say when you are done."));
    let text =
        format!("The MCP server `{}` asks: {:.2000}{}", visit.server(), question.message, page.unwrap_or_default());
    let fields: Vec<Value> = question.fields().map(|(name, schema)| field(name, schema, question)).collect();
    let (tool, mut arguments) = (AskClarification.into_tool(), Map::from_iter([("question".into(), text.into())]));
    let in_words = tool.call(arguments.clone(), visit.context);
    arguments.insert("fields".into(), fields.into());
    let mut output = match tool.call(arguments, visit.context).await {
        // The form is larger than clients draw.
        Err(ToolError::Failed(_)) => in_words.await?,
        asked => asked?,
    };
    let form = question.form.get("properties").map(|form| format!(" The form: {form}")).unwrap_or_default();
    output.text += &format!("\n\n[The call waits. Pass the user's reply on with {}.{form}]", Relay::NAME);
    Ok(output)
}

fn field(name: &str, schema: &Value, question: &Question) -> Value {
    let options: Vec<&str> = Question::choices(schema).into_iter().filter_map(Value::as_str).collect();
    let kind = match schema["type"].as_str() {
        Some("array") if !options.is_empty() => "multi_select",
        _ if !options.is_empty() => "select",
        Some("boolean") => "checkbox",
        Some("number" | "integer") => "number",
        _ if schema["format"] == "date" => "date",
        _ => "text",
    };
    let label = schema["title"].as_str().or(schema["description"].as_str());
    let required = question.requires(name) && schema.get("default").is_none() && kind != "checkbox";
    json!({"name": name, "label": label, "type": kind, "required": required, "options": Some(options).filter(|all| !all.is_empty())})
}

pub struct Relay(pub Arc<Toolset>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    server: String,
    /// False if the user declined
    accept: bool,
    /// The form's values, only as the user gave them
    values: Option<Map<String, Value>>,
}

#[async_trait]
impl TypedTool for Relay {
    type Arguments = Arguments;
    const NAME: &str = "mcp_answer";
    const DESCRIPTION: &str = "Give an MCP server the user's reply to its question, and get the waiting call's result.";

    async fn run(&self, arguments: Arguments, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        let (run, server) = (context.run, &arguments.server);
        let waiting = open(run).remove(server).filter(|open| open.asked_in != this_reply(run));
        let Some((mut waiting, link)) = waiting.zip(self.0.setup.mcp.hub.link(&self.0.user, server)) else {
            return Err(ToolError::new(format!("no question of `{server}` has been put to the user")));
        };
        let answer = match arguments.accept {
            true => waiting.question.accept(arguments.values.unwrap_or_default()).map_err(ToolError::Failed)?,
            false => Answer::Decline,
        };
        let visit = Visit::begin(&self.0, &link, context).await?;
        if visit.session.answer(&waiting.question, answer.clone()) {
            set(run, server, None).await?;
            return visit.conclude(visit.reporting(visit.session.resume()).await).await;
        }
        visit.session.abandon();
        waiting.late_answer = Some(answer);
        set(run, server, Some(waiting)).await?;
        Ok(ToolOutput::text(
            "The server had stopped waiting, and the call gave no result. If it is still wanted, make it again: \
             the same question will get this answer at once.",
        ))
    }
}
