//! A thread and its state, with both LangGraph's fields and DeerFlow's.

use serde::Serialize;
use serde_json::{Value, json};
use sika_core::Seq;
use sika_store::ThreadRecord;

use super::values::{Values, View};

/// Keeps the messages, which are JSON already, from being copied into a tree.
#[derive(Serialize)]
pub struct WithValues<'a> {
    #[serde(flatten)]
    fields: Value,
    values: View<'a>,
}

fn fields(thread: &ThreadRecord) -> Value {
    json!({
        "thread_id": thread.id,
        "status": thread.status,
        "created_at": thread.created_at,
        "updated_at": thread.updated_at,
        "metadata": thread.metadata,
        "interrupts": {},
    })
}

/// For lists, which read no journal.
pub fn brief(thread: &ThreadRecord) -> Value {
    let mut brief = fields(thread);
    brief["values"] = thread.title.as_ref().map_or_else(|| json!({}), |title| json!({"title": title}));
    brief
}

pub fn whole<'a>(thread: &ThreadRecord, values: &'a Values) -> WithValues<'a> {
    let mut fields = fields(thread);
    if !values.questions.is_empty() {
        fields["interrupts"][checkpoint_id(values.head)] = json!(values.questions);
    }
    WithValues { fields, values: values.view() }
}

pub fn state<'a>(thread: &ThreadRecord, values: &'a Values) -> WithValues<'a> {
    let id = |seq: Seq| (seq > 0).then(|| checkpoint_id(seq));
    let checkpoint =
        |seq| json!({"thread_id": thread.id, "checkpoint_ns": "", "checkpoint_id": id(seq), "id": id(seq)});
    let next = values.next();
    let task = |name| json!({"id": id(values.head), "name": name, "interrupts": values.questions, "error": null});
    let fields = json!({
        "next": next.as_slice(),
        "tasks": next.map(task).as_slice(),
        "interrupts": values.questions,
        "metadata": thread.metadata,
        "created_at": values.at.unwrap_or(thread.created_at),
        "checkpoint": checkpoint(values.head),
        "checkpoint_id": id(values.head),
        "parent_checkpoint": (values.parent > 0).then(|| checkpoint(values.parent)),
        "parent_checkpoint_id": id(values.parent),
    });
    WithValues { fields, values: values.view() }
}

/// Clients compare these as strings.
fn checkpoint_id(seq: Seq) -> String {
    format!("{seq:012}")
}
