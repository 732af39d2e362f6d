//! A cap on the calls that one provider gets at once. A call that waits to be retried holds no place.

use std::sync::Arc;

use sika_core::{Draft, Ending, Model, ModelError, ModelProfile, ModelRequest, WireRequest, async_trait};
use tokio::sync::Semaphore;

pub struct Throttled {
    pub model: Arc<dyn Model>,
    pub places: Arc<Semaphore>,
}

#[async_trait]
impl Model for Throttled {
    fn profile(&self) -> &ModelProfile {
        self.model.profile()
    }

    async fn stream(&self, request: &ModelRequest, draft: &Draft<'_>) -> Result<Ending, ModelError> {
        let _place = self.places.acquire().await;
        self.model.stream(request, draft).await
    }

    async fn wire(&self, request: &ModelRequest) -> Option<WireRequest> {
        self.model.wire(request).await
    }
}
