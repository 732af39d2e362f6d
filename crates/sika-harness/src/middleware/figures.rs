//! Shows a model that can see the figures that its `python` call has drawn.

use std::sync::Arc;

use serde_json::Value;
use sika_core::{Image, Middleware, NextTool, Run, ToolCall, ToolError, ToolOutput, async_trait};

use crate::assignment::Assignment;
use crate::images;
use crate::setup::stalled;

/// The last of them. The result names them all, and `view_image` shows any.
const MAX_SHOWN: usize = 4;

pub struct Figures(pub Arc<Assignment>);

#[async_trait]
impl Middleware for Figures {
    async fn around_tool(&self, call: &ToolCall, next: NextTool<'_>) -> Result<ToolOutput, ToolError> {
        let mut output = next.call(call).await?;
        let paths = output.details.get(sika_tools::FIGURES).and_then(Value::as_array).cloned().unwrap_or_default();
        for path in paths.iter().skip(paths.len().saturating_sub(MAX_SHOWN)).filter_map(Value::as_str) {
            match self.load(next.run, path.into()).await {
                Ok(image) => output.images.push(image),
                Err(ToolError::Failed(cause)) => output.text += &format!("\n[{path} cannot be shown: {cause}]"),
                Err(stop) => return Err(stop),
            }
        }
        Ok(output)
    }
}

impl Figures {
    async fn load(&self, run: &Run, path: String) -> Result<Image, ToolError> {
        let setup = &self.0.setup;
        let file = setup.with_files(run, move |files| files.read(&path, images::MAX_INPUT_BYTES)).await?;
        let (image, content) = images::prepare(file.into()).await.map_err(ToolError::Failed)?;
        setup.store.put_blob(&run.workspace, content).await.map_err(stalled)?;
        Ok(image)
    }
}
