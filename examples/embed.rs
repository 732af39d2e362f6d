// Runs an agent with a tool and a middleware of your own: `cargo run --example embed`.
use sika::{Config, Cursor, Harness, Middleware, NextTool, Task, ToolCall, ToolContext, ToolError, ToolOutput};
use sika::{TypedTool, Update, async_trait};

struct Stock;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Item {
    /// The article number
    sku: String,
}

#[async_trait]
impl TypedTool for Stock {
    type Arguments = Item;
    const NAME: &str = "stock";
    const DESCRIPTION: &str = "How many of an article are in the warehouse.";

    async fn run(&self, item: Item, _: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::text(if item.sku == "A-7" { "42" } else { "0" }))
    }
}

struct LogCalls;

#[async_trait]
impl Middleware for LogCalls {
    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        eprintln!("calling {} with {}", call.name, call.arguments);
        next.call(call).await
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let config = Config::discover(Default::default())?;
    let harness = Harness::builder(config).tool(Stock).middleware(LogCalls).build().await?;
    let run = harness.submit(Task::new("How many of article A-7 do we have?")).await?;
    let mut follower = harness.follow(&run.id, Cursor::default());
    loop {
        match follower.next().await?.update {
            Update::Delta(delta) => print!("{}", delta.text),
            Update::End(outcome) => return outcome.message().map_or(Ok(()), |why| Err(anyhow::anyhow!("{why}"))),
            _ => {}
        }
    }
}
