//! `arbiter stages`.

use arbiter_stage::{Kind, closest};
use serde_json::{Value, json};

use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;

/// List the kinds that a stage can use, or describe one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  arbiter stages table.split")]
pub(crate) struct Stages {
    /// The kind to describe
    kind: Option<String>,
}

impl Stages {
    pub fn run(self, app: &App) -> Outcome {
        let kinds = match &self.kind {
            None => app.registry.kinds().collect(),
            Some(name) => vec![app.registry.get(name).ok_or_else(|| {
                let near = closest(name, app.registry.kinds().map(|kind| kind.declaration().name));
                let hint = near.map_or("`arbiter stages` lists them".to_owned(), |near| {
                    format!("did you mean `{near}`?")
                });
                Failure::call(format!("there is no kind `{name}`")).hint(hint.as_str())
            })?],
        };
        if app.json {
            let describe = |kind: &&Kind| {
                let it = kind.declaration();
                json!({ "name": it.name, "phase": it.phase, "level": it.level, "schema": kind.schema() })
            };
            print::json(&json!({ "kinds": kinds.iter().map(describe).collect::<Vec<_>>() }))?;
        } else if self.kind.is_some() {
            print::line(&page(kinds[0]))?;
        } else {
            let rows: Vec<_> = kinds.into_iter().map(row).collect();
            print::line(&print::table(&["kind", "phase", "rerun at", "does"], &rows))?;
        }
        Ok(exit::SUCCESS)
    }
}

fn description(schema: &Value) -> &str {
    schema["description"].as_str().unwrap_or_default()
}

fn row(kind: &Kind) -> Vec<String> {
    let (it, text) = (kind.declaration(), description(kind.schema()).replace('\n', " "));
    let sentence = text.split(". ").next().unwrap_or_default().trim_end_matches('.');
    vec![it.name.to_owned(), it.phase.to_string(), it.level.to_string(), sentence.to_owned()]
}

/// The kind's description, its parameters, and then the types that those are made of.
fn page(kind: &Kind) -> String {
    let (it, schema) = (kind.declaration(), kind.schema());
    let title =
        format!("{} ({} phase; an audit reruns it at level {})", it.name, it.phase, it.level);
    let mut sections = vec![title, description(schema).to_owned(), entries(schema)];
    for (name, part) in schema["$defs"].as_object().into_iter().flatten() {
        sections.push(format!("{name}: {}\n{}", description(part), entries(part)));
    }
    sections
        .iter()
        .map(|section| section.trim_end())
        .filter(|section| !section.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// The keys of a mapping, or the choices of an enumeration, each with its description.
fn entries(schema: &Value) -> String {
    let entry = |heading: String, part: &Value| {
        let lines = description(part).lines().map(|line| format!("      {line}\n"));
        format!("  {heading}\n{}", lines.collect::<String>())
    };
    let key = |(name, part): (&String, &Value)| {
        let is_required =
            schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let remark = match &part["default"] {
            Value::Null if is_required => " (required)".to_owned(),
            Value::Null => String::new(),
            default => format!(" = {default}"),
        };
        entry(format!("{name}{remark}"), part)
    };
    let choice = |part: &Value| Some(entry(part["const"].as_str()?.to_owned(), part));
    let keys = schema["properties"].as_object().into_iter().flatten().map(key);
    keys.chain(schema["oneOf"].as_array().into_iter().flatten().filter_map(choice)).collect()
}
