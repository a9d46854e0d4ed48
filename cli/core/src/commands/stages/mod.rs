//! `arbiter stages`.

mod entry;
mod markdown;

use arbiter_stage::{Kind, closest};
use entry::{Entry, Part};
use serde_json::json;

use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;

/// List the kinds that a stage can use, or describe one
#[derive(clap::Args)]
#[command(after_help = "Examples:
  arbiter stages
  arbiter stages table.split
  arbiter stages --markdown > kinds.md")]
pub(crate) struct Stages {
    /// The kind to describe
    kind: Option<String>,
    /// Describe every kind in full, as the manual's page
    #[arg(long, conflicts_with_all = ["kind", "json"])]
    markdown: bool,
}

impl Stages {
    pub fn run(self, app: &App) -> Outcome {
        let kinds: Vec<&Kind> = match &self.kind {
            None => app.registry.kinds().collect(),
            Some(name) => vec![app.registry.get(name).ok_or_else(|| {
                let near = closest(name, app.registry.kinds().map(|kind| kind.declaration().name));
                let hint = near.map_or("`arbiter stages` lists them".to_owned(), |near| {
                    format!("did you mean `{near}`?")
                });
                Failure::call(format!("there is no kind `{name}`")).hint(hint.as_str())
            })?],
        };
        let entries: Vec<Entry> = kinds.iter().copied().map(Entry::of).collect();
        if app.json {
            let describe = |(kind, entry): (&&Kind, &Entry)| {
                let it = kind.declaration();
                json!({
                    "name": it.name,
                    "phase": it.phase,
                    "level": it.level,
                    "code": app.registry.code_of(kind),
                    "reads": entry.reads,
                    "writes": entry.writes,
                    "schema": kind.schema(),
                })
            };
            let kinds: Vec<_> = kinds.iter().zip(&entries).map(describe).collect();
            print::json(&json!({ "kinds": kinds }))?;
        } else if self.markdown {
            print::line(&markdown::page(&entries))?;
        } else if self.kind.is_some() {
            print::line(&page(&entries[0]))?;
        } else {
            let rows: Vec<_> = entries.iter().map(Entry::row).collect();
            print::line(&print::table(&Entry::HEADER, &rows))?;
        }
        Ok(exit::SUCCESS)
    }
}

/// The kind's description, its ports, its parameters, and the types that those are made of.
fn page(entry: &Entry) -> String {
    let it = &entry.declaration;
    let mut sections = vec![
        format!("{} ({} phase; an audit reruns it at level {})", it.name, it.phase, it.level),
        entry.params.about.clone(),
        entry.ports().join("\n"),
        items(&entry.params),
    ];
    let part = |part: &Part| format!("{}: {}\n{}", part.name, part.about, items(part));
    sections.extend(entry.types.iter().map(part));
    let sections = sections.iter().map(|section| section.trim_end());
    sections.filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn items(part: &Part) -> String {
    let mut lines = Vec::new();
    for item in &part.items {
        let remark = match &item.default {
            Some(default) => format!(" = {default}"),
            None if item.required => " (required)".to_owned(),
            None => String::new(),
        };
        let takes = item.takes.as_ref().map_or(String::new(), |takes| format!("  [{takes}]"));
        lines.push(format!("  {}{remark}{takes}", item.name));
        lines.extend(item.about.lines().map(|line| format!("      {line}")));
    }
    lines.join("\n")
}
