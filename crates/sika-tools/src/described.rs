//! A tool with a description that depends on the config.

use std::sync::Arc;

use serde_json::{Map, Value};
use sika_core::{Footprint, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait};

struct Described {
    tool: Arc<dyn Tool>,
    spec: Arc<ToolSpec>,
}

pub fn described(tool: Arc<dyn Tool>, description: String) -> Arc<dyn Tool> {
    Arc::new(Described { spec: Arc::new(ToolSpec { description, ..ToolSpec::clone(tool.spec()) }), tool })
}

#[async_trait]
impl Tool for Described {
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    fn repeatable(&self) -> bool {
        self.tool.repeatable()
    }

    fn footprint(&self, arguments: &Map<String, Value>) -> Footprint {
        self.tool.footprint(arguments)
    }

    async fn call(&self, arguments: Map<String, Value>, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        self.tool.call(arguments, context).await
    }
}
