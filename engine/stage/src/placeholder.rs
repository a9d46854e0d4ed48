//! The least that a schema demands, for asking a kind about its ports without a plan.

use serde_json::{Value, json};

/// Deeper than any kind's parameters go, unless they are recursive.
const DEPTH: usize = 16;

/// A value with every required key of `root`. Text, and the key of a free mapping, is `NAME`.
pub(crate) fn placeholder(root: &Value) -> Value {
    least(root, root, DEPTH)
}

fn least(schema: &Value, root: &Value, depth: usize) -> Value {
    let Some(depth) = depth.checked_sub(1) else { return Value::Null };
    let target = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
    if let Some(other) = target.or(schema["oneOf"].get(0)).or(schema["anyOf"].get(0)) {
        return least(other, root, depth);
    }
    if let Some(value) = schema.get("const").or(schema["enum"].get(0)) {
        return value.clone();
    }
    let entry = &schema["additionalProperties"];
    match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
        Some("object") if entry.is_object() => json!({ "NAME": least(entry, root, depth) }),
        Some("object") => {
            let names = schema["required"].as_array().into_iter().flatten();
            let names = names.filter_map(Value::as_str);
            names.map(|name| (name, least(&schema["properties"][name], root, depth))).collect()
        }
        Some("array") => json!([]),
        Some("boolean") => json!(false),
        Some("integer" | "number") => json!(1),
        _ => json!("NAME"),
    }
}
