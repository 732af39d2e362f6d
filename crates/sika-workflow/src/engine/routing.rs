//! What a node's end comes to: the edges that it takes, or another try.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use sika_core::{StepChange, StepResult};

use crate::action::length;
use crate::graph::ERROR;
use crate::template::Scope;
use crate::{Progress, Values};

const USUAL_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(3600);

/// The places of the edges that a node takes if it ends with `update`.
pub fn taken(progress: &Progress, node: usize, update: &Values) -> Result<Vec<usize>, String> {
    let graph = progress.graph();
    let (wiring, edges) = (&graph.nodes[node], &graph.node(node).1.next);
    let reads = (!wiring.route_reads.is_empty())
        .then(|| progress.view_after(node, update).read(&graph.keys, &wiring.route_reads));
    let scope = Scope::new(&reads.unwrap_or_default());
    let mut taken = Vec::new();
    for (place, edge) in edges.iter().enumerate() {
        let has_uses_left = edge.max.is_none_or(|max| progress.uses[wiring.outgoing.start + place] < max);
        if has_uses_left && edge.when.as_ref().map_or(Ok(true), |condition| scope.holds(condition))? {
            taken.push(place);
        }
    }
    if taken.iter().any(|place| edges[*place].is_conditional() && !edges[*place].otherwise) {
        taken.retain(|place| !edges[*place].otherwise);
    }
    Ok(taken)
}

/// The end of a node whose items have all ended. If any failed, the first of those is its error.
pub fn gathered(progress: &Progress, node: usize) -> Result<StepResult, String> {
    let (name, spec) = progress.graph().node(node);
    let list = |key: &str| (key.into(), progress.items(node).map(|item| item.value.clone()).collect::<Value>());
    let update: Values = spec.result_key(name).map(list).into_iter().collect();
    progress.graph().check_update(&update)?;
    match progress.items(node).enumerate().find_map(|(index, item)| Some((index, item.error.as_ref()?))) {
        Some((index, error)) => Ok(by_error_edge(progress, node, update, format!("item {index}: {error}"))),
        None => Ok(StepResult { taken: taken(progress, node, &update)?, update, ..StepResult::default() }),
    }
}

/// What follows from a failure, after `earlier` ones.
pub fn failure(progress: &Progress, node: usize, item: Option<usize>, earlier: u32, error: String) -> StepChange {
    let spec = progress.graph().node(node).1;
    // A run that is resumed after it failed gives the node all its tries again.
    let retries_used = earlier % (spec.retries + 1);
    // The retries of a node that maps are its items'.
    if retries_used < spec.retries && spec.for_each.is_some() == item.is_some() {
        let first = length(&spec.backoff).unwrap_or(USUAL_BACKOFF);
        let rest = first.saturating_mul(2u32.saturating_pow(retries_used)).min(MAX_BACKOFF.max(first));
        return StepChange::Failed { error, retry_at: Some(Timestamp::now() + rest) };
    }
    match (&spec.on_error, item) {
        (None, _) => StepChange::Failed { error, retry_at: None },
        (Some(_), Some(_)) => StepChange::Finished(StepResult { error: Some(error), ..StepResult::default() }.into()),
        (Some(_), None) => StepChange::Finished(by_error_edge(progress, node, Values::new(), error).into()),
    }
}

fn by_error_edge(progress: &Progress, node: usize, mut update: Values, error: String) -> StepResult {
    let (name, spec) = progress.graph().node(node);
    update.insert(ERROR.into(), json!({"node": name, "message": error}));
    StepResult { update, taken: vec![spec.next.len()], error: Some(error), ..StepResult::default() }
}
