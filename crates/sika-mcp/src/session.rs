//! One connection to a server. Every request has a time limit, and dropping one cancels it there.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, ClientRequest, GetPromptRequestParams, ReadResourceRequestParams};
use rmcp::model::{Resource, ResourceTemplate, SubscriptionFilter};
use serde_json::{Map, Value};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::catalogue::all_pages;
use crate::content::listed;
use crate::inbox::Inbox;
use crate::transport::{self, Process, Remote, Service};
use crate::{Answer, Catalogue, Host, McpError, Piece, Question, Reply, Scratch, ServerConfig};

const PING_WAIT: Duration = Duration::from_secs(3);
const RELIST_WAIT: Duration = Duration::from_secs(10);
const MAX_PARKED: usize = 64;

type Call = BoxFuture<'static, Result<Reply, ServiceError>>;

/// How far a call has come.
#[derive(Debug)]
pub enum Step {
    Done(Reply),
    /// The call is parked until [`Session::resume`], which should follow [`Session::answer`].
    Asks(Question),
}

pub struct Session {
    service: Arc<Service>,
    process: Option<Process>,
    inbox: Arc<Inbox>,
    catalogue: Mutex<Arc<Catalogue>>,
    /// A question does not say which call it belongs to, so all those under way wait for its answer.
    parked: Mutex<Vec<Call>>,
    call_wait: Duration,
    secrets: Vec<String>,
}

impl Session {
    /// Connects to `remote`, or without one starts the config's command, and reads what it offers.
    pub(crate) async fn open(config: &ServerConfig, host: &dyn Host, remote: Option<Remote>) -> Result<Self, McpError> {
        let (inbox, mut process) = (Arc::<Inbox>::default(), None);
        let opening = async {
            let service = match remote {
                Some(remote) => transport::dial(config, remote, &inbox).await?,
                None => transport::start(config, host, &inbox, &mut process).await?,
            };
            subscribe(&service, inbox.clone());
            let mut catalogue = Catalogue::of(&service).await;
            // Some servers add tools as soon as they know their client.
            if inbox.lists_changed.swap(false, Ordering::Relaxed) {
                catalogue = Catalogue::of(&service).await;
            }
            Ok((service, catalogue.map_err(explain)?))
        };
        let opened = timeout(config.start_wait(), Box::pin(opening)).await;
        let silent = || format!("it did not answer within {:?} (`session_init_timeout`)", config.start_wait()).into();
        let (service, catalogue) = match (opened.unwrap_or_else(|_| Err(silent())), &process) {
            (Ok(opened), _) => opened,
            (Err(error), Some(process)) => return Err(process.explain(error).await.without(&config.secrets())),
            (Err(error), None) => return Err(error.without(&config.secrets())),
        };
        let (service, catalogue, parked) = (Arc::new(service), Mutex::new(catalogue.into()), Mutex::default());
        Ok(Self {
            service,
            process,
            inbox,
            catalogue,
            parked,
            call_wait: config.call_wait(),
            secrets: config.secrets(),
        })
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.service.is_closed() && !self.service.is_transport_closed()
    }

    fn close(&self) {
        self.service.cancellation_token().cancel();
    }

    /// What the server offers in this session, read again if it has said that this has changed.
    pub(crate) async fn catalogue(&self) -> Arc<Catalogue> {
        if self.inbox.lists_changed.swap(false, Ordering::Relaxed)
            && let Ok(Ok(catalogue)) = timeout(RELIST_WAIT, Catalogue::of(&self.service)).await
        {
            *self.catalogue.lock() = catalogue.into();
        }
        self.catalogue.lock().clone()
    }

    /// The folder of a stdio server.
    pub fn scratch(&self) -> Option<Arc<Scratch>> {
        self.process.as_ref().map(|process| process.scratch.clone())
    }

    /// The server's latest word on the calls under way.
    pub fn progress(&self) -> watch::Receiver<String> {
        self.inbox.progress.subscribe()
    }

    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<Step, McpError> {
        let (service, request) =
            (self.service.clone(), CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        self.attend(Box::pin(async move { service.call_tool(request).await.map(Reply::from) })).await
    }

    /// Returns whether the server was still waiting for it.
    pub fn answer(&self, question: &Question, answer: Answer) -> bool {
        self.inbox.answer(&question.id, answer)
    }

    /// Goes on with the parked calls.
    pub async fn resume(&self) -> Vec<Result<Step, McpError>> {
        let parked = std::mem::take(&mut *self.parked.lock());
        futures::future::join_all(parked.into_iter().map(|call| self.attend(call))).await
    }

    /// Cancels the parked calls and the questions that they wait on.
    pub fn abandon(&self) {
        self.inbox.questions.send_modify(Vec::clear);
        let parked = std::mem::take(&mut *self.parked.lock());
        drop(parked);
    }

    pub async fn prompt(&self, name: &str, arguments: Map<String, Value>) -> Result<Reply, McpError> {
        let request = GetPromptRequestParams::new(name).with_arguments(arguments);
        let prompt = self.in_time(self.service.get_prompt(request)).await?;
        Ok(Reply::of(prompt.messages.into_iter().map(|message| message.content)))
    }

    pub async fn read(&self, uri: &str) -> Result<Reply, McpError> {
        Ok(Reply::of(self.in_time(self.service.read_resource(ReadResourceRequestParams::new(uri))).await?.contents))
    }

    /// The resources, then the patterns of those that are made on request.
    pub async fn resources(&self) -> Result<Reply, McpError> {
        let peer = self.service.peer();
        let fixed = |page| async { peer.list_resources(page).await.map(|page| (page.resources, page.next_cursor)) };
        let made = |page| async {
            peer.list_resource_templates(page).await.map(|page| (page.resource_templates, page.next_cursor))
        };
        let (fixed, is_cut_short) = self.in_time(all_pages(fixed, |resource: &Resource| &resource.uri)).await?;
        let made = self.in_time(all_pages(made, |template: &ResourceTemplate| &template.uri_template)).await;
        let mut lines: Vec<_> = fixed.into_iter().map(|each| listed(&each.uri, &each.name, each.description)).collect();
        lines.extend(
            made.unwrap_or_default().0.into_iter().map(|each| listed(&each.uri_template, &each.name, each.description)),
        );
        lines.extend(is_cut_short.then(|| "[The list goes on.]".into()));
        Ok(Reply::of([Piece::Text(lines.join("\n"))]))
    }

    async fn attend(&self, mut call: Call) -> Result<Step, McpError> {
        let (mut progress, mut questions) = (self.progress(), self.inbox.questions.subscribe());
        let question = loop {
            let asked = async { questions.wait_for(|open| !open.is_empty()).await.map(|open| open[0].0.clone()) };
            tokio::select! {
                biased;
                done = &mut call => return match done {
                    Ok(reply) => Ok(Step::Done(reply)),
                    Err(error) => Err(self.failure(error).await),
                },
                Ok(question) = asked => break question,
                // A call that reports progress is not hung.
                Ok(()) = progress.changed() => {}
                () = tokio::time::sleep(self.call_wait) => {
                    drop(call);
                    return Err(self.silence().await);
                }
            }
        };
        let mut parked = self.parked.lock();
        if parked.len() == MAX_PARKED {
            return Err("too many of its calls are waiting for an answer".into());
        }
        parked.push(call);
        Ok(Step::Asks(question))
    }

    async fn in_time<T>(&self, request: impl Future<Output = Result<T, ServiceError>>) -> Result<T, McpError> {
        match timeout(self.call_wait, request).await {
            Ok(Ok(result)) => Ok(result),
            Ok(Err(error)) => Err(self.failure(error).await),
            Err(_) => Err(self.silence().await),
        }
    }

    /// A broken connection is closed, so that the next call makes a new one.
    async fn failure(&self, error: ServiceError) -> McpError {
        let is_broken = matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_));
        let mut error = explain(error);
        if is_broken && matches!(error, McpError::Failed(_)) {
            self.close();
            error = format!("{error}. The call may have had effects. The next one starts a new session").into();
            if let Some(process) = &self.process {
                error = process.explain(error).await;
            }
        }
        error.without(&self.secrets)
    }

    /// One slow call leaves the session as it is, but a server that answers nothing is started again.
    async fn silence(&self) -> McpError {
        let ping = self.service.send_request(ClientRequest::PingRequest(Default::default()));
        let is_hung = timeout(PING_WAIT, ping).await.is_err();
        if is_hung {
            self.close();
        }
        let next = if is_hung { ". The next one starts a new session" } else { "" };
        let wait = self.call_wait;
        format!(
            "it was silent for {wait:?} (`tool_call_timeout`), so the call was cancelled. It may have had effects{next}"
        )
        .into()
    }
}

fn explain(error: ServiceError) -> McpError {
    match error {
        ServiceError::McpError(error) => error.message.as_ref().into(),
        ServiceError::TransportSend(error) => transport::explain(&*error.error),
        ServiceError::TransportClosed => "it ended before it answered".into(),
        other => other.to_string().into(),
    }
}

/// Under the protocol without `initialize`, a server tells of list changes only those who ask.
fn subscribe(service: &Service, inbox: Arc<Inbox>) {
    if service.peer_info().is_some_and(|server| !server.protocol_version.has_initialize()) {
        let (peer, mut wanted) = (service.peer().clone(), SubscriptionFilter::default());
        (wanted.tools_list_changed, wanted.prompts_list_changed) = (Some(true), Some(true));
        tokio::spawn(async move {
            let Ok(mut changes) = peer.listen(wanted).await else { return };
            while let Ok(Some(_)) = changes.next().await {
                inbox.lists_changed.store(true, Ordering::Relaxed);
            }
        });
    }
}
