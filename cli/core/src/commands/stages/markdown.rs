//! The manual's page of kinds.

use std::collections::BTreeMap;

use super::entry::{Entry, Item, Part};

const INTRODUCTION: &str = "\
# Kinds

A stage names one of these after `uses:`, and gives its parameters under `with`. Ports are listed as they are
with the default parameters; `NAME` stands for a name that a parameter gives. \"Rerun at\" is the lowest level of
an [audit](auditing.md#levels) that reruns the kind.

`arbiter stages --markdown` writes this page from the code, and `arbiter stages KIND` prints one entry.";

pub(super) fn page(entries: &[Entry]) -> String {
    let row = |entry: &Entry| {
        let mut cells = entry.row();
        cells[0] = format!("[`{}`](#{})", cells[0], cells[0].replace('.', ""));
        cells
    };
    let mut blocks = vec![INTRODUCTION.to_owned(), table(&Entry::HEADER, entries.iter().map(row))];
    // Several kinds may share a type, which is then described under the first.
    let mut described = BTreeMap::new();
    for entry in entries {
        let name = entry.declaration.name;
        blocks.extend([format!("## {name}"), entry.params.about.clone()]);
        let ports: Vec<String> = entry.ports().iter().map(|line| format!("- {line}")).collect();
        blocks.extend([ports.join("\n"), items(&entry.params)]);
        let mut elsewhere: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for part in &entry.types {
            let text = format!("**{}**: {}\n\n{}", part.name, part.about, items(part));
            match *described.entry(text.clone()).or_insert(name) {
                first if first == name => blocks.push(text),
                first => elsewhere.entry(first).or_default().push(format!("**{}**", part.name)),
            }
        }
        blocks.extend(elsewhere.iter().map(|(first, names)| {
            format!("For {}, see [`{first}`](#{}).", names.join(", "), first.replace('.', ""))
        }));
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n")
}

fn items(part: &Part) -> String {
    let key = |item: &Item| {
        let default = match &item.default {
            Some(default) => format!("`{default}`"),
            None if item.required => "required".to_owned(),
            None => String::new(),
        };
        let takes = item.takes.clone().unwrap_or_default();
        vec![format!("`{}`", item.name), takes, default, item.about.clone()]
    };
    let choice = |item: &Item| {
        let colon = if item.about.is_empty() { "" } else { ": " };
        format!("- {}{colon}{}", item.name, item.about.replace('\n', " "))
    };
    if part.items.iter().any(|item| item.takes.is_some()) {
        table(&["key", "takes", "default", "meaning"], part.items.iter().map(key))
    } else {
        part.items.iter().map(choice).collect::<Vec<_>>().join("\n")
    }
}

fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| {
        let cells = cells.iter().map(|cell| cell.replace('\n', " ").replace('|', r"\|"));
        format!("| {} |", cells.collect::<Vec<_>>().join(" | "))
    };
    let top = [format!("| {} |", header.join(" | ")), format!("{}|", "|---".repeat(header.len()))];
    top.into_iter().chain(rows.map(line)).collect::<Vec<_>>().join("\n")
}
