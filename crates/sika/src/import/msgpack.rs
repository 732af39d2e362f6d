//! LangGraph's MessagePack, in which a Python object is an extension value that holds
//! `[module, class, fields, ...]`. Objects are read as their fields; nothing is constructed.

use anyhow::{Result, ensure};
use rmpv::Value as Packed;
use serde_json::{Value, json};

/// The key under which LangGraph writes a value that replaces a channel's instead of adding to it.
pub const OVERWRITE: &str = "__overwrite__";
/// This extension holds a channel's whole value, with nothing around it.
const SNAPSHOT: i8 = 7;
const MAX_DEPTH: usize = 100;

/// Leaves the objects inside packed.
pub fn read(format: &str, mut bytes: &[u8]) -> Result<Packed> {
    ensure!(format == "msgpack", "it is stored as `{format}`, and only `msgpack` is read");
    Ok(rmpv::decode::read_value(&mut bytes)?)
}

pub fn to_json(value: &Packed) -> Result<Value> {
    unpack(value, 0)
}

fn unpack(value: &Packed, depth: usize) -> Result<Value> {
    ensure!(depth < MAX_DEPTH, "it is nested more than {MAX_DEPTH} deep");
    let inner = |value: &Packed| unpack(value, depth + 1);
    Ok(match value {
        Packed::Nil | Packed::Binary(_) => Value::Null,
        Packed::Boolean(truth) => json!(truth),
        Packed::Integer(number) => number.as_i64().map_or_else(|| json!(number.as_u64()), Value::from),
        Packed::F32(_) | Packed::F64(_) => json!(value.as_f64()),
        Packed::String(text) => String::from_utf8_lossy(text.as_bytes()).into(),
        Packed::Array(items) => items.iter().map(inner).collect::<Result<_>>()?,
        Packed::Map(pairs) => {
            let name = |key: &Packed| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
            pairs.iter().map(|(key, value)| Ok((name(key), inner(value)?))).collect::<Result<_>>()?
        }
        Packed::Ext(kind, bytes) => match read("msgpack", bytes)? {
            whole if *kind == SNAPSHOT => inner(&whole)?,
            object if object[1].as_str() == Some("Overwrite") => json!({OVERWRITE: inner(&object[2]["value"])?}),
            object => inner(&object[2])?,
        },
    })
}
