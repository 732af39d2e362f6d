//! The legacy transport: one stream of events from the server, whose first says where to post.

use std::sync::Arc;

use futures::StreamExt;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::streamable_http_client::StreamableHttpClient;

use super::http::{Failure, Remote, SseStream, explain};
use crate::McpError;

pub(super) struct Events {
    remote: Remote,
    stream: SseStream,
    endpoint: Arc<str>,
}

impl Events {
    pub async fn open(remote: Remote) -> Result<Self, McpError> {
        let opened = remote.get_stream(remote.url.as_str().into(), None, None, None, remote.headers.clone()).await;
        let mut stream = opened.map_err(|error| explain(&error))?;
        while let Some(Ok(event)) = stream.next().await {
            if event.event.as_deref() == Some("endpoint") {
                let endpoint = remote.url.join(event.data.unwrap_or_default().trim()).ok();
                let endpoint = endpoint.filter(|endpoint| endpoint.origin() == remote.url.origin());
                let endpoint = endpoint.ok_or("it wants its messages sent to another site")?.as_str().into();
                return Ok(Self { remote, stream, endpoint });
            }
        }
        Err("its stream ended before it said where to post; check `url` and `type`".into())
    }
}

impl Transport<RoleClient> for Events {
    type Error = Failure;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Failure>> + Send + 'static {
        let (remote, endpoint) = (self.remote.clone(), self.endpoint.clone());
        async move {
            match remote.post_message(endpoint, message, None, None, remote.headers.clone()).await {
                // The answer comes on the stream, whatever the post's own body is.
                Ok(_) | Err(Failure::UnexpectedContentType(_)) => Ok(()),
                Err(error) => Err(error),
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = self.stream.next().await?.ok()?;
            if let Ok(message) = serde_json::from_str(&event.data.unwrap_or_default()) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Failure> {
        Ok(())
    }
}
