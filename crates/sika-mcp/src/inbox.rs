//! What a server says unasked: progress, questions, and that its lists have changed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rmcp::model::UrlElicitationCapability;
use rmcp::model::{ClientConfig, ElicitRequestParams, ElicitResult, ElicitationCapability, ErrorData};
use rmcp::model::{FormElicitationCapability, Implementation, ProgressNotificationParam, ProtocolVersion};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, RoleClient};
use tokio::sync::{oneshot, watch};

use crate::{Answer, Question};

const MAX_OPEN_QUESTIONS: usize = 16;

#[derive(Default)]
pub(crate) struct Inbox {
    pub progress: watch::Sender<String>,
    /// Oldest first.
    pub questions: watch::Sender<Vec<(Question, oneshot::Sender<Answer>)>>,
    pub lists_changed: AtomicBool,
}

impl Inbox {
    /// Returns whether the server was still waiting.
    pub fn answer(&self, id: &str, answer: Answer) -> bool {
        self.take(id).is_some_and(|waiting| waiting.send(answer).is_ok())
    }

    fn take(&self, id: &str) -> Option<oneshot::Sender<Answer>> {
        let mut taken = None;
        self.questions.send_modify(|open| taken = open.extract_if(.., |(question, _)| question.id == id).next());
        taken.map(|(_, waiting)| waiting)
    }
}

/// Takes a question back when the server stops waiting for its answer.
struct Withdraws<'a>(&'a Inbox, &'a str);

impl Drop for Withdraws<'_> {
    fn drop(&mut self) {
        self.0.take(self.1);
    }
}

pub(crate) struct Handler(pub Arc<Inbox>);

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info.client_info = Implementation::new("sika", env!("CARGO_PKG_VERSION"));
        let questions = ElicitationCapability::new().with_form(FormElicitationCapability::new());
        info.capabilities.elicitation = Some(questions.with_url(UrlElicitationCapability::new()));
        info
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let (question, (waiting, answer)) = (Question::new(request), oneshot::channel());
        let _withdraws = Withdraws(&self.0, &question.id);
        self.0.questions.send_modify(|open| {
            open.push((question.clone(), waiting));
            open.truncate(MAX_OPEN_QUESTIONS);
        });
        let answer = context.ct.run_until_cancelled(answer).await.and_then(Result::ok);
        Ok(question.result(answer.unwrap_or(Answer::Cancel)))
    }

    async fn on_progress(&self, news: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let count = news.total.map_or(news.progress.to_string(), |total| format!("{}/{total}", news.progress));
        self.0.progress.send_replace(news.message.map_or(count.clone(), |message| format!("{message:.200} ({count})")));
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.lists_changed.store(true, Ordering::Relaxed);
    }

    async fn on_prompt_list_changed(&self, context: NotificationContext<RoleClient>) {
        self.on_tool_list_changed(context).await;
    }
}
