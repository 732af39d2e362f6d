//! A run, with both LangGraph's fields and DeerFlow's.

use serde_json::{Value, json};
use sika_core::{Cap, Outcome};
use sika_store::{RunRecord, RunStatus, RunUsage};

use super::run_body::Kept;

pub fn record(run: &RunRecord) -> Value {
    let (kept, RunUsage { total, model_calls, subagent_tokens, chore_tokens }) = (Kept::of(run), run.usage);
    let (status, outcome) = match &run.status {
        RunStatus::Pending => ("pending", None),
        RunStatus::Running => ("running", None),
        RunStatus::Ended(outcome) => (status(outcome), Some(outcome)),
    };
    json!({
        "run_id": run.id,
        "thread_id": run.thread,
        "assistant_id": kept.assistant_id,
        "status": status,
        "stop_reason": outcome.and_then(stop_reason),
        "message": outcome.and_then(Outcome::message),
        "metadata": kept.metadata,
        "kwargs": {"stream_mode": kept.stream_mode, "options": run.options},
        "multitask_strategy": kept.multitask_strategy,
        "created_at": run.created_at,
        "updated_at": run.updated_at,
        "llm_call_count": model_calls,
        "total_input_tokens": total.input,
        "total_output_tokens": total.output,
        "total_tokens": total.total(),
        "lead_agent_tokens": total.total().saturating_sub(subagent_tokens).saturating_sub(chore_tokens),
        "subagent_tokens": subagent_tokens,
        "middleware_tokens": chore_tokens,
        "cache_read_tokens": total.cache_read,
        "cache_hit_rate": total.cache_hit_rate(),
        "cost": total.cost,
    })
}

pub fn status(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Completed | Outcome::Capped { .. } => "success",
        Outcome::Paused | Outcome::Cancelled => "interrupted",
        Outcome::TimedOut => "timeout",
        Outcome::Failed { .. } => "error",
    }
}

/// Why the run ended short of a finished answer.
pub fn stop_reason(outcome: &Outcome) -> Option<&str> {
    Some(match outcome {
        Outcome::Completed => return None,
        Outcome::Capped { cap: Cap::Turns, .. } => "turn_capped",
        Outcome::Capped { cap: Cap::ReplyLength, .. } => "model_length_capped",
        Outcome::Capped { cap: Cap::Budget, .. } => "token_capped",
        Outcome::Capped { cap: Cap::Loop, .. } => "loop_capped",
        Outcome::Capped { cap: Cap::Goal, .. } => "goal_unmet",
        Outcome::Paused => "paused",
        Outcome::Cancelled => "cancelled",
        Outcome::TimedOut => "timeout",
        Outcome::Failed { kind, .. } => kind,
    })
}

pub fn failure(outcome: &Outcome) -> Option<Value> {
    let kind = stop_reason(outcome).filter(|_| matches!(outcome, Outcome::Failed { .. } | Outcome::TimedOut))?;
    Some(json!({"error": kind, "name": kind, "message": outcome.message()}))
}
