//! A call to one of a server's tools.

use std::sync::Arc;

use serde_json::{Map, Value};
use sika_core::{Printer, Run, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait, schema};
use sika_mcp::{Lease, Link, McpError, Step};

use super::table::Row;
use super::{Toolset, asking, exchange};

pub struct McpTool {
    pub toolset: Arc<Toolset>,
    pub row: Row,
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.row.spec
    }

    /// A server's own word that a tool only reads is not relied on.
    fn repeatable(&self) -> bool {
        self.row.tool.is_none()
    }

    async fn call(&self, arguments: Map<String, Value>, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        let visit = Visit::begin(&self.toolset, &self.row.link, context).await?;
        let mut arguments = Value::Object(arguments);
        schema::coerce(&mut arguments, &self.row.spec.parameters);
        let Some(tool) = &self.row.tool else {
            let reply = match arguments["uri"].as_str().filter(|uri| !uri.is_empty()) {
                Some(uri) => visit.session.read(uri).await,
                None => visit.session.resources().await,
            };
            return visit.conclude(vec![reply.map(Step::Done)]).await;
        };
        asking::move_on(&visit).await?;
        let arguments = exchange::lend_files(&visit, arguments).await?;
        let step = visit.reporting(visit.session.call(tool, arguments)).await;
        visit.conclude(vec![step]).await
    }
}

/// One tool call's dealings with one server.
pub struct Visit<'a> {
    pub toolset: &'a Toolset,
    pub link: &'a Link,
    pub session: Lease,
    pub run: &'a Run,
    pub context: ToolContext<'a>,
}

impl<'a> Visit<'a> {
    pub async fn begin(toolset: &'a Toolset, link: &'a Arc<Link>, context: ToolContext<'a>) -> Result<Self, ToolError> {
        let session = toolset.setup.mcp.hub.session(link, &context.run.workspace).await;
        let session = session.map_err(|error| ToolError::Failed(complaint(link, &error)))?;
        Ok(Self { toolset, link, session, run: context.run, context })
    }

    pub fn server(&self) -> &str {
        &self.link.config().name
    }

    /// Awaits `work`, and meanwhile passes the server's progress on to the user.
    pub async fn reporting<T>(&self, work: impl Future<Output = T>) -> T {
        let mut progress = self.session.progress();
        let report = async {
            let printer = Printer::new(&self.context);
            while progress.changed().await.is_ok() {
                printer.print(0, &format!("{}\n", *progress.borrow_and_update()));
            }
            std::future::pending().await
        };
        tokio::select! {
            done = work => done,
            never = report => never,
        }
    }

    /// What the model is told about how these calls have turned out.
    pub async fn conclude(&self, mut steps: Vec<Result<Step, McpError>>) -> Result<ToolOutput, ToolError> {
        let (mut output, mut texts) = (ToolOutput::default(), Vec::new());
        while let Some(step) = steps.pop() {
            let part = match step {
                Ok(Step::Done(reply)) => exchange::take_in(self, reply).await?,
                Ok(Step::Asks(question)) => asking::meet(self, question, &mut steps).await?,
                Err(error @ McpError::SignIn(_)) => {
                    ToolOutput::error(complaint(self.link, &self.link.record(error).await))
                }
                Err(error) => ToolOutput::error(complaint(self.link, &error)),
            };
            texts.extend(Some(part.text).filter(|text| !text.is_empty()));
            output.failed |= part.failed;
            output.images.extend(part.images);
            output.details.extend(part.details);
            output.events.extend(part.events);
        }
        Ok(ToolOutput { text: texts.join("\n\n"), ..output })
    }
}

pub fn complaint(link: &Link, error: &McpError) -> String {
    format!("the MCP server `{}`: {error}", link.config().name)
}
