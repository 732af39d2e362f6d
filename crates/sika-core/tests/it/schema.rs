//! Schemas from types, and the lenient reading of arguments.

use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sika_core::schema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Arguments {
    text: String,
    count: Option<i64>,
    exact: Option<bool>,
    paths: Vec<String>,
    range: Range,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Range {
    start: u32,
}

fn coerced(mut value: Value) -> Value {
    schema::coerce(&mut value, &schema::of::<Arguments>());
    value
}

/// Any text, and often one that looks like something else.
fn texts() -> impl Strategy<Value = String> {
    let misleading = &["", "null", "None", "7", "1.5", "True", "[1]", "[draft] a.md", "{\"start\": \"3\"}"][..];
    prop_oneof![".{0,8}", select(misleading).prop_map(String::from)]
}

fn arguments() -> impl Strategy<Value = Arguments> {
    (texts(), option::of(any::<i64>()), option::of(any::<bool>()), vec(texts(), 0..3), any::<u32>())
        .prop_map(|(text, count, exact, paths, start)| Arguments { text, count, exact, paths, range: Range { start } })
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-2..3_i64).prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        texts().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 24, 4, |inner| {
        let names = select(&["text", "count", "exact", "paths", "range", "start", "other"][..]);
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map(names, inner, 0..5).prop_map(|fields| json!(fields)),
        ]
    })
}

#[test]
fn a_schema_holds_only_what_a_model_needs() {
    let schema = schema::of::<Arguments>();
    let range = json!({"type": "object", "properties": {"start": {"type": "integer"}}, "required": ["start"]});
    assert_eq!(schema["required"], json!(["text", "paths", "range"]));
    assert_eq!(schema["properties"]["count"], json!({"type": "integer"}));
    assert_eq!(schema["properties"]["range"], range);
}

#[test]
fn a_value_is_mended_only_if_it_has_one_reading() {
    let mended = coerced(json!({"text": 7, "count": 3.0, "exact": "True", "paths": "a.md"}));
    assert_eq!(mended, json!({"text": "7", "count": 3, "exact": true, "paths": ["a.md"]}));

    let doubtful = json!({"text": ["a"], "count": 1.5, "exact": 2, "range": "wide"});
    assert_eq!(coerced(doubtful.clone()), doubtful);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn right_arguments_keep_their_meaning(arguments in arguments()) {
        prop_assert_eq!(Arguments::deserialize(coerced(json!(arguments)))?, arguments);
    }

    #[test]
    fn arguments_sent_as_strings_are_read_as_meant(arguments in arguments()) {
        let mut sent = json!(arguments);
        for name in ["count", "exact", "paths", "range"] {
            sent[name] = sent[name].to_string().into();
        }
        prop_assert_eq!(Arguments::deserialize(coerced(sent))?, arguments);
    }

    #[test]
    fn one_pass_mends_all_that_can_be_mended(value in any_json()) {
        let once = coerced(value);
        prop_assert_eq!(coerced(once.clone()), once);
    }
}
