//! `report.html`: one page with no script, which loads nothing.
//!
//! Every listing has a cap and says when it is reached, and all of a user's text is shortened, so
//! the page's size is bounded whatever the manifest holds. The page states what the run recorded;
//! whether that is true is for an audit to say.

mod capped;
mod figures;
mod graph;
mod provenance;
mod results;
mod scope;

use arbiter_artifacts::Digest;
use arbiter_artifacts::summary::Summary;
use arbiter_stage::{Registry, Reporter, RunView, StageError};
use capped::{Capped, NAME, NOTE, Nodes};
use minijinja::context;
use minijinja::value::Serde;

use crate::template::fill;
use crate::text::{count, shorten};

/// The page.
fn render(run: &RunView, summary: &Summary) -> Result<String, StageError> {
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
        exposures => Serde(results::exposures(summary)),
        sheets => Serde(results::sheets(summary, &nodes)),
        figures => Serde(figures::embed(run)?),
        metrics => Serde(results::metrics(summary, &nodes)),
        unread => Serde(results::unread(manifest, summary)),
        graph => Serde(graph::Graph::of(&stages)),
        stages => Serde(graph::listing(&stages)),
        scope => Serde(scope::Scope::of(run)),
        provenance => Serde(provenance::Provenance::of(manifest)),
    };
    let template =
        include_str!("report.html").replace("/* report.css */", include_str!("report.css"));
    fill(&template, page)
        .map_err(|error| StageError::new(format!("cannot write the report: {error:#}")))
}

/// Assembles `summary.json` and `report.html`.
///
/// A sheet or a figure of any kind takes its title from its node's parameter `title`, and its
/// remark from `note`, where the kind has them.
pub struct Pages<'a>(
    /// The kinds, which say how rows and numbers pass through their nodes.
    pub &'a Registry,
);

impl Reporter for Pages<'_> {
    fn code(&self) -> Digest {
        env!("ARBITER_CODE").parse().expect("the build script sets a digest")
    }

    fn summary(&self, run: &RunView) -> Result<Summary, StageError> {
        crate::summary::assemble(run, self.0)
    }

    fn page(&self, run: &RunView, summary: &Summary) -> Result<String, StageError> {
        render(run, summary)
    }
}
