//! What the reference says of a kind, read from its declaration and its schema.

use arbiter_stage::{Declaration, Kind, PortType};
use serde::Serialize;
use serde_json::{Value, json};

pub(super) struct Entry {
    pub declaration: Declaration,
    pub reads: Vec<Port>,
    pub writes: Vec<Port>,
    pub params: Part,
    /// The types that the parameters are made of.
    pub types: Vec<Part>,
}

#[derive(Serialize)]
pub(super) struct Port {
    /// None for the ports that a plan names itself.
    name: Option<String>,
    #[serde(rename = "type")]
    port_type: PortType,
    optional: bool,
    gathers: bool,
}

/// A mapping with its keys, or an enumeration with its choices.
pub(super) struct Part {
    pub name: String,
    pub about: String,
    pub items: Vec<Item>,
}

pub(super) struct Item {
    pub name: String,
    pub about: String,
    /// The type of a key's value, in words. None for a choice.
    pub takes: Option<String>,
    pub default: Option<String>,
    pub required: bool,
}

impl Entry {
    pub const HEADER: [&str; 4] = ["kind", "phase", "rerun at", "does"];

    pub fn of(kind: &Kind) -> Self {
        let (schema, ports) = (kind.schema(), kind.usual_ports().unwrap_or_default());
        let port = |name, port_type, optional, gathers| Port { name, port_type, optional, gathers };
        let inputs = ports.inputs.into_iter();
        let inputs = inputs.map(|it| port(Some(it.name), it.port_type, !it.required, it.gathers));
        let outputs = ports.outputs.into_iter();
        let types = schema["$defs"].as_object().into_iter().flatten();
        Self {
            declaration: *kind.declaration(),
            reads: inputs.chain(ports.open.map(|it| port(None, it, false, true))).collect(),
            writes: outputs.map(|it| port(Some(it.name), it.port_type, false, false)).collect(),
            params: Part::of("", schema),
            types: types.map(|(name, schema)| Part::of(name, schema)).collect(),
        }
    }

    /// The cells under [`Self::HEADER`].
    pub fn row(&self) -> Vec<String> {
        let (it, text) = (&self.declaration, self.params.about.replace('\n', " "));
        let sentence = text.split(". ").next().unwrap_or_default().trim_end_matches('.');
        vec![it.name.to_owned(), it.phase.to_string(), it.level.to_string(), sentence.to_owned()]
    }

    /// A line on what it reads, and one on what it writes.
    pub fn ports(&self) -> Vec<String> {
        let line = |(heading, ports): (&str, &Vec<Port>)| {
            let ports: Vec<String> = ports.iter().map(Port::phrase).collect();
            (!ports.is_empty()).then(|| format!("{heading}: {}", ports.join(", ")))
        };
        [("Inputs", &self.reads), ("Outputs", &self.writes)].into_iter().filter_map(line).collect()
    }
}

impl Port {
    fn phrase(&self) -> String {
        let name =
            self.name.as_ref().map_or("ports of any name".to_owned(), |name| format!("`{name}`"));
        let optional = if self.optional { ", optional" } else { "" };
        let gathers = if self.gathers { ", may be gathered" } else { "" };
        let content = json!(self.port_type);
        format!("{name} ({}{optional}{gathers})", content.as_str().unwrap_or_default())
    }
}

impl Part {
    fn of(name: &str, schema: &Value) -> Self {
        let required = list(&schema["required"]);
        let key = |(name, value): (&String, &Value)| Item {
            name: name.clone(),
            about: about(value),
            takes: Some(in_words(value)),
            default: value.get("default").filter(|it| !it.is_null()).map(Value::to_string),
            required: required.contains(&json!(name)),
        };
        let choice = |value: &Value| Item {
            name: in_words(value),
            about: about(value),
            takes: None,
            default: None,
            required: false,
        };
        let keys = schema["properties"].as_object().into_iter().flatten().map(key);
        let mut items: Vec<Item> = keys.chain(alternatives(schema).map(choice)).collect();
        if items.is_empty() && !name.is_empty() {
            items.push(Item { about: String::new(), ..choice(schema) });
        }
        Self { name: name.to_owned(), about: about(schema), items }
    }
}

fn about(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().to_owned()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    list(&schema["oneOf"]).iter().chain(list(&schema["anyOf"]))
}

/// The values that a schema allows. Null is left unsaid, since it stands for leaving a key out.
fn in_words(schema: &Value) -> String {
    if let Some(reference) = schema["$ref"].as_str() {
        return reference.rsplit('/').next().unwrap_or_default().to_owned();
    }
    let values = schema.get("const").into_iter().chain(list(&schema["enum"]));
    let mut words: Vec<String> =
        values.map(|value| format!("`{}`", arbiter_artifacts::plain_text(value))).collect();
    words.extend(alternatives(schema).filter(|it| it["type"] != "null").map(in_words));
    if words.is_empty() {
        let entry = &schema["additionalProperties"];
        let types = list(&schema["type"]).iter().chain([&schema["type"]]);
        words.extend(types.filter_map(|name| {
            Some(match name.as_str()? {
                "string" => "text".to_owned(),
                "integer" => "whole number".to_owned(),
                "number" => "number".to_owned(),
                "boolean" => "true or false".to_owned(),
                "array" => format!("list of {}", in_words(&schema["items"])),
                "object" if entry.is_object() => format!("mapping to {}", in_words(entry)),
                "object" => "mapping".to_owned(),
                _ => return None,
            })
        }));
    }
    if words.is_empty() { "any value".to_owned() } else { words.join(" or ") }
}
