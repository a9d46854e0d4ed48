//! The JSON Schema of plans, for editors.
//!
//! It accepts every plan that compiles, and refuses what can be seen without expanding one:
//! unknown keys, kinds and parameters, and values of the wrong type.

use arbiter_stage::Registry;
use serde_json::{Map, Value, json};

use super::COMMAND_KEYS;

/// The JSON Schema (draft 2020-12) of a plan that uses the kinds of `registry`.
pub fn plan_schema(registry: &Registry) -> Value {
    let mut definitions = Map::new();
    let (mut names, mut rules) = (Vec::new(), Vec::new());
    for kind in registry.kinds() {
        let name = kind.declaration().name;
        let mut params = kind.schema().as_object().cloned().unwrap_or_default();
        params.shift_remove("$schema");
        let parts = params.shift_remove("$defs").unwrap_or_default();
        for (part, schema) in parts.as_object().into_iter().flatten() {
            definitions.insert(format!("{name}.{part}"), adapted(schema, name));
        }
        let with = adapted(&Value::Object(params), name);
        names.push(json!({ "const": name, "description": about(&with) }));
        let then = match with.get("required") {
            Some(_) => json!({ "required": ["with"], "properties": { "with": or_filled(with) } }),
            None => {
                let with = json!({ "anyOf": [with, { "type": "null" }] });
                json!({ "properties": { "with": or_filled(with) } })
            }
        };
        let uses = json!({ "required": ["uses"], "properties": { "uses": { "const": name } } });
        rules.push(json!({ "if": uses, "then": then }));
    }
    let filled = json!({ "type": "string", "pattern": r"\$\{", "title": "${name}" });
    definitions.insert("filled".to_owned(), filled);
    definitions.insert("stage".to_owned(), stage(names, rules));
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Arbiter plan",
        "type": "object",
        "required": ["stages"],
        "additionalProperties": false,
        "properties": {
            "version": { "description": "The version of the plan format.", "enum": [1, "1"] },
            "name": typed("The experiment's name.", &["string", "number"]),
            "description": typed("Shown at the top of the report.", &["string", "number"]),
            "params": mapping("Defaults, which `${name}` reads and --set overrides.", json!(true)),
            "inputs": mapping("Files and folders that stages read as `inputs.NAME`.", input()),
            "stages": {
                "description": "The stages, by name.",
                "type": "object",
                "minProperties": 1,
                "propertyNames": { "pattern": "^[A-Za-z0-9_][A-Za-z0-9_-]{0,99}$" },
                "additionalProperties": { "$ref": "#/$defs/stage" },
            },
        },
        "$defs": definitions,
    })
}

fn input() -> Value {
    let pin = |name: &str| typed(&format!("The file's {name} digest, in hex."), &["string"]);
    json!({
        "description": "A path relative to the plan, or an https://, s3:// or hf:// address.",
        "type": ["string", "object", "null"],
        "required": ["url"],
        "additionalProperties": false,
        "properties": {
            "url": typed("An https://, s3:// or hf:// address.", &["string"]),
            "blake3": pin("BLAKE3"),
            "sha256": pin("SHA-256"),
            "bundle": or_filled(json!({
                "description": "Whether a bundle holds a copy, or only the address and the digest.",
                "enum": ["copy", "reference"],
            })),
        },
    })
}

fn stage(kinds: Vec<Value>, mut rules: Vec<Value>) -> Value {
    let texts = |about: &str| {
        let mut schema = typed(about, &["array", "string"]);
        schema["items"] = json!({ "type": "string" });
        schema
    };
    let time = |about: &str| typed(about, &["string", "number"]);
    let count = |about: &str, least: u64, most: u64| {
        let mut schema = typed(about, &["integer"]);
        (schema["minimum"], schema["maximum"]) = (least.into(), most.into());
        or_filled(schema)
    };
    let read = json!({ "type": "string", "pattern": r"^[^.]+\." });
    let gathered = json!({ "anyOf": [read, {
        "type": "object",
        "required": ["from"],
        "additionalProperties": false,
        "properties": { "from": read, "over": texts("The axes to collect over.") },
    }] });
    let refused: Map<String, Value> =
        COMMAND_KEYS.iter().map(|key| ((*key).to_owned(), json!(false))).collect();
    rules.push(json!({ "if": { "required": ["uses"] }, "then": { "properties": refused } }));
    json!({
        "type": "object",
        "additionalProperties": false,
        "oneOf": [{ "required": ["uses"] }, { "required": ["run"] }],
        "allOf": rules,
        "properties": {
            "uses": { "description": "The kind that does the work.", "anyOf": kinds },
            "run": typed("A shell command. Nothing is interpolated into it.", &["string", "boolean"]),
            "description": { "description": "A remark for readers." },
            "matrix": mapping("Axes, each with a list of values.", json!(true)),
            "in": mapping("Ports, each reading `STAGE.OUTPUT` or `inputs.NAME`.", read.clone()),
            "gather": mapping("Ports that read a whole matrix.", gathered),
            "with": or_filled(typed("The parameters.", &["object"])),
            "cores": count("The cores that a node occupies.", 1, 4096),
            "timeout": time("The limit for one attempt: 90s, 15m, 2h."),
            "retries": count("How many more attempts follow a failure.", 0, 100),
            "snapshot_every": time("How often training saves its state."),
            "memory": typed("The memory to ask of a cluster: 500M, 16G.", &["string"]),
            "gpus": typed("The GPUs that a node has to itself: 2, a100:2.", &["integer", "string"]),
            "time": typed("The time to ask of a cluster: 15m, 2:30:00.", &["string"]),
            "partition": typed("The partitions of a cluster.", &["string", "integer", "array"]),
            "local": or_filled(typed("Whether a node stays off the cluster.", &["boolean"])),
            "out": texts("The files and folders that the command writes in out/."),
            "tools": texts("Programs and libraries whose digests are part of the key."),
            "fingerprint": texts("Shell commands whose output is part of the key."),
            "env": texts("Variables to pass through. Their values are part of the key."),
            "secrets": texts("Variables to pass through. Only their names are part of the key."),
            "trace": or_filled(typed("Whether to watch which files the command reads.", &["boolean"])),
        },
    })
}

/// A value of one of these types. A key with nothing after it counts as absent.
fn typed(about: &str, types: &[&str]) -> Value {
    json!({ "description": about, "type": ([types, &["null"]].concat()) })
}

fn mapping(about: &str, entry: Value) -> Value {
    let mut schema = typed(about, &["object"]);
    schema["additionalProperties"] = entry;
    schema
}

fn about(schema: &Value) -> &str {
    schema["description"].as_str().unwrap_or_default()
}

/// `schema`, or text with `${name}` in it, which may stand for a value of any type.
fn or_filled(schema: Value) -> Value {
    let shown = ["description", "default"].map(|key| Some((key.into(), schema.get(key)?.clone())));
    let mut either: Map<String, Value> = shown.into_iter().flatten().collect();
    either.insert("anyOf".to_owned(), json!([schema, { "$ref": "#/$defs/filled" }]));
    either.into()
}

/// A part of a kind's schema as it stands in the plan's: its references lead to that kind's
/// definitions, and each value inside it may be `${name}`.
fn adapted(schema: &Value, kind: &str) -> Value {
    let Some(keywords) = schema.as_object() else { return schema.clone() };
    let inner = |part: &Value| match part {
        Value::Object(_) => or_filled(adapted(part, kind)),
        other => other.clone(),
    };
    let adapt = |(keyword, value): (&String, &Value)| {
        let parts = value.as_array().into_iter().flatten();
        let value = match (keyword.as_str(), value) {
            ("$ref", Value::String(to)) => to.replace("$defs/", &format!("$defs/{kind}.")).into(),
            ("items" | "additionalProperties", _) => inner(value),
            ("prefixItems", _) => parts.map(inner).collect(),
            ("properties" | "patternProperties", Value::Object(all)) => {
                all.iter().map(|(name, part)| (name.clone(), inner(part))).collect()
            }
            ("allOf" | "anyOf" | "oneOf", _) => parts.map(|part| adapted(part, kind)).collect(),
            _ => value.clone(),
        };
        // With `${name}` in the place of a tag, several alternatives may fit.
        (if keyword == "oneOf" { "anyOf".to_owned() } else { keyword.clone() }, value)
    };
    keywords.iter().map(adapt).collect()
}
