//! `report.html`: one page with no script, which loads nothing.
//!
//! Every listing has a cap and says when it is reached, and all of a user's text is shortened, so
//! the page's size is bounded whatever the manifest holds. The page states what the run recorded;
//! whether that is true is for an audit to say.

mod figures;
mod graph;
mod provenance;
mod results;

use std::collections::BTreeMap;

use arbiter_artifacts::manifest::Node;
use arbiter_artifacts::summary::Summary;
use arbiter_stage::{RunView, StageError};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};
use serde::Serialize;

use crate::text::{count, shorten};

/// The most characters of a name or a cell.
const NAME: usize = 200;
/// The most characters of a remark.
const NOTE: usize = 1000;

/// A run's nodes, by name.
type Nodes<'a> = BTreeMap<&'a str, &'a Node>;

/// The start of a list, and how much was left out.
#[derive(Serialize)]
struct Capped<T> {
    items: Vec<T>,
    more: usize,
}

impl<T> Capped<T> {
    fn of<S>(all: impl IntoIterator<Item = S>, most: usize, show: impl FnMut(S) -> T) -> Self {
        let mut all = all.into_iter().fuse();
        let items = all.by_ref().take(most).map(show).collect();
        Self { items, more: all.count() }
    }
}

/// The page.
pub fn render(run: &RunView, summary: &Summary) -> Result<String, StageError> {
    let manifest = run.manifest;
    let nodes: Nodes = manifest.nodes.iter().map(|node| (node.name.as_str(), node)).collect();
    let stages = graph::stages(manifest);
    let description = run.description.replace("\r\n", "\n");
    let paragraphs = description.split("\n\n").map(|paragraph| shorten(paragraph, 3000));
    let page = context! {
        name => shorten(&manifest.name, NAME),
        run => run.id.to_string(),
        short_run => run.id.short(),
        size => format!("{} in {}", count(manifest.nodes.len(), "node", "nodes"), count(stages.len(), "stage", "stages")),
        description => Serde(Capped::of(paragraphs.filter(|text| !text.is_empty()), 20, |text| text)),
        targets => shorten(&manifest.targets.join(", "), NOTE),
        verdict => Serde(results::Verdict::of(summary)),
        sheets => Serde(results::sheets(summary, &nodes)),
        figures => Serde(figures::embed(run)?),
        metrics => Serde(results::metrics(summary, &nodes)),
        unread => Serde(results::unread(manifest, summary)),
        graph => Serde(graph::Graph::of(&stages)),
        stages => Serde(graph::listing(&stages)),
        provenance => Serde(provenance::Provenance::of(manifest)),
    };
    let template =
        include_str!("report.html").replace("/* report.css */", include_str!("report.css"));
    fill(&template, page)
        .map_err(|error| StageError::new(format!("cannot write the report: {error:#}")))
}

/// Fills in a page's template, escaping every text that it does not mark as safe.
pub fn fill(template: &str, page: minijinja::Value) -> Result<String, minijinja::Error> {
    // A checkout with other line ends has the same code identity, so it must write the same page.
    let template = template.replace("\r\n", "\n");
    let mut environment = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    environment.set_syntax(
        syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?,
    );
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("at_backticks", at_backticks);
    environment.add_filter("grouped", crate::number::whole);
    // The name's ending turns HTML escaping on.
    environment.render_named_str("report.html", &template, page)
}

/// Prose and code in turn, or the whole text if its backticks do not pair up.
fn at_backticks(text: &str) -> Vec<String> {
    let parts: Vec<String> = text.split('`').map(str::to_owned).collect();
    if parts.len().is_multiple_of(2) { vec![text.to_owned()] } else { parts }
}
