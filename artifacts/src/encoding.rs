//! The typed, length-prefixed encoding that keys hash. `docs/formats.md` specifies it.

use serde_json::Value;

/// The same value with the entries of every mapping in the order of their keys' bytes.
pub fn sorted(mut value: Value) -> Value {
    value.sort_all_objects();
    value
}

pub(crate) fn count(out: &mut Vec<u8>, tag: u8, count: usize) {
    out.push(tag);
    out.extend((count as u64).to_le_bytes());
}

pub(crate) fn text(out: &mut Vec<u8>, text: &str) {
    count(out, b's', text.len());
    out.extend(text.as_bytes());
}

pub(crate) fn value(out: &mut Vec<u8>, item: &Value) {
    match item {
        Value::Null => out.push(b'n'),
        Value::Bool(true) => out.push(b't'),
        Value::Bool(false) => out.push(b'f'),
        Value::Number(number) => match number.as_i128() {
            Some(integer) => {
                out.push(b'i');
                out.extend(integer.to_le_bytes());
            }
            None => {
                out.push(b'd');
                out.extend(number.as_f64().unwrap_or(f64::NAN).to_le_bytes());
            }
        },
        Value::String(string) => text(out, string),
        Value::Array(items) => {
            count(out, b'l', items.len());
            for item in items {
                value(out, item);
            }
        }
        Value::Object(map) => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_key(|(name, _)| *name);
            count(out, b'm', entries.len());
            for (name, item) in entries {
                text(out, name);
                value(out, item);
            }
        }
    }
}
