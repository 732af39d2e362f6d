//! Whatever the entries, and in whatever order, the fold gives a context that providers accept.

use std::collections::HashSet;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;
use sika_core::{Entry, Event, Message, Outcome, Question, Reply, Step, Summary, ThreadState};
use sika_core::{ToolCall, ToolResult, Usage, UserMessage};

/// An event, or the makings of one. `turn` counts replies back from the latest, and `call` may be one
/// that the reply never made.
#[derive(Clone, Debug)]
enum Move {
    Reply { text: &'static str, calls: usize, input: u64 },
    Start { turn: usize, call: usize },
    Finish { turn: usize, call: usize },
    Other(Event),
}

fn moves() -> impl Strategy<Value = Move> {
    let target = || (select(&[0, 0, 0, 1][..]), 0..3_usize);
    let ids = || select(&["a", "b"][..]).prop_map(String::from);
    let user = |id| Event::User(Arc::new(UserMessage { id, ..UserMessage::new("请继续") }));
    let summary = |(replaces, keeps)| Event::Summarized(Summary { text: "So far.".into(), replaces, keeps });
    let outcomes = vec![Outcome::Completed, Outcome::Paused, Outcome::Cancelled, Outcome::failed("key", "No.")];
    let others = prop_oneof![
        Just(Event::RunStarted),
        Just(Event::note("hint", "Mind the time.")),
        ids().prop_map(user),
        ids().prop_map(|id| Event::Asked(Question { id, value: json!({}) })),
        ids().prop_map(|question| Event::Answered { question, value: json!("approve") }),
        ids().prop_map(|id| Event::Offloaded(vec![(id, "In a file.".into())])),
        (0..20_usize, vec(0..20_usize, 0..4)).prop_map(summary),
        select(outcomes).prop_map(Event::RunEnded),
    ];
    let reply = (select(&["", " \n", "Here."][..]), 0..4_usize, prop_oneof![0..1000_u64, any::<u64>()]);
    prop_oneof![
        2 => reply.prop_map(|(text, calls, input)| Move::Reply { text, calls, input }),
        1 => target().prop_map(|(turn, call)| Move::Start { turn, call }),
        4 => target().prop_map(|(turn, call)| Move::Finish { turn, call }),
        3 => others.prop_map(Move::Other),
    ]
}

/// Calls get ids of their own, as they do from a draft.
fn journals() -> impl Strategy<Value = Vec<Entry>> {
    vec(moves(), 0..60).prop_map(|moves| {
        let mut replies = 0_usize;
        let id = |reply: usize, back: usize, call: usize| format!("call_{}_{call}", reply.saturating_sub(back));
        let event = |next| match next {
            Move::Reply { text, calls, input } => {
                replies += 1;
                let calls = (0..calls).map(|call| ToolCall { id: id(replies, 0, call), ..ToolCall::default() });
                let usage = Usage { input, ..Usage::default() };
                Event::Reply(Arc::new(Reply { text: text.into(), calls: calls.collect(), usage, ..Reply::default() }))
            }
            Move::Start { turn, call } => Event::ToolStarted { call_id: id(replies, turn, call) },
            Move::Finish { turn, call } => {
                let call_id = id(replies, turn, call);
                Event::ToolResult(Arc::new(ToolResult { id: "a".into(), call_id, ..ToolResult::default() }))
            }
            Move::Other(event) => event,
        };
        Entry::chain(0, None, moves.into_iter().map(event))
    })
}

/// Each entry, with the state before and after it.
fn history(entries: &[Entry]) -> impl Iterator<Item = (&Event, ThreadState, ThreadState)> {
    entries.iter().scan(ThreadState::default(), |state, entry| {
        let before = state.clone();
        state.apply(entry);
        Some((&entry.event, before, state.clone()))
    })
}

fn assert_acceptable(messages: &[Message]) {
    let mut rest = messages.iter();
    while let Some(message) = rest.next() {
        assert!(!matches!(message, Message::ToolResult(_)), "a result has no call");
        let Message::Reply(reply) = message else { continue };
        assert!(!reply.is_blank(), "a reply is blank");
        for call in &reply.calls {
            let is_answered = matches!(rest.next(), Some(Message::ToolResult(result)) if result.call_id == call.id);
            assert!(is_answered, "{} is not followed by its result", call.id);
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_strict_provider_accepts_every_context(entries in journals()) {
        for (_, _, state) in history(&entries) {
            let messages = state.context().messages();
            assert_acceptable(messages);
            if state.next_step() == Step::CallModel {
                prop_assert!(!matches!(messages.last(), None | Some(Message::Reply(_))), "nothing to reply to");
            }
        }
    }

    #[test]
    fn only_compaction_changes_what_the_model_has_seen(entries in journals()) {
        for (event, before, after) in history(&entries) {
            let is_compaction = matches!(event, Event::Offloaded(_) | Event::Summarized(_));
            prop_assert!(is_compaction || after.context().messages().starts_with(before.context().messages()));
        }
    }

    #[test]
    fn the_running_estimate_is_that_of_the_messages(entries in journals()) {
        for (_, _, state) in history(&entries) {
            let context = state.context();
            prop_assert_eq!(context.estimate(), context.messages().iter().map(Message::estimated_tokens).sum::<u64>());
            prop_assert!(context.tokens(0) >= context.estimate() / 2);
        }
    }

    #[test]
    fn a_finished_call_is_never_due_again(entries in journals()) {
        let mut finished = HashSet::new();
        for (event, before, after) in history(&entries) {
            if let Event::ToolResult(result) = event && before.open_calls().any(|(call, _)| call.id == result.call_id) {
                finished.insert(&result.call_id);
            }
            if let Step::RunTools(calls) = after.next_step() {
                prop_assert!(!calls.is_empty() && calls.iter().all(|call| !finished.contains(&call.id)));
            }
        }
    }

    #[test]
    fn entries_read_back_as_they_were_stored(entries in journals()) {
        for Entry { event, .. } in entries {
            prop_assert_eq!(serde_json::from_str::<Event>(&serde_json::to_string(&event)?)?, event);
        }
    }
}
