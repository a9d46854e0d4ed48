//! A run's page and figures, drawn again into a folder of their own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use arbiter_artifacts::manifest::{Node, Output};
use arbiter_artifacts::{is_safe_relative_path, to_json};
use arbiter_stage::{Level, Registry, Reporter, RunView, StageError};
use serde::Serialize;

use crate::page::Pages;
use crate::summary::figures;
use crate::{inert, png};

/// Runs the named node again on its verified inputs, and gives each output's file in the folder.
pub type Rerun<'a> = &'a dyn Fn(&str, &Path) -> Result<BTreeMap<String, PathBuf>, StageError>;

/// What [`redraw`] wrote beside `report.html` and `summary.json`. Paths are relative to its folder.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Redrawn {
    /// The SVG and PNG files that this build drew.
    pub drawn: Vec<String>,
    /// The figures that were copied as recorded, because a command, a model or an outside program
    /// drew them.
    pub copied: Vec<String>,
    /// The figures that were copied as recorded, because drawing them failed, each with the cause.
    pub failed: BTreeMap<String, String>,
}

/// Draws a run's figures as SVG and PNG, and then its page, into the new folder `out`.
///
/// Only figures that this build draws get a PNG, so a stranger's SVG is never drawn. Its copy
/// runs no script.
pub fn redraw(
    run: &RunView,
    registry: &Registry,
    rerun: Rerun,
    out: &Path,
) -> Result<Redrawn, StageError> {
    let at_out =
        |error: std::io::Error| StageError::new(format!("cannot write {}: {error}", out.display()));
    fs::create_dir(out).map_err(at_out)?;
    let mut redrawn = Redrawn::default();
    let mut places = BTreeMap::new();
    for (node, port, output) in figures(run.manifest) {
        if !is_safe_relative_path(&output.file) {
            return Err(StageError::new(format!("`{}` is not a portable file name", output.file)));
        }
        let place = out.join(&output.file);
        fs::create_dir_all(place.parent().unwrap_or(out)).map_err(at_out)?;
        match draw(node, port, registry, rerun) {
            Ok(Some((svg, picture))) => {
                let twin =
                    format!("{}.png", output.file.strip_suffix(".svg").unwrap_or(&output.file));
                fs::write(&place, svg).map_err(at_out)?;
                fs::write(out.join(&twin), picture).map_err(at_out)?;
                redrawn.drawn.extend([output.file.clone(), twin]);
            }
            other => {
                let recorded = (run.open)(output).map_err(|error| error.at(&output.file))?;
                fs::write(&place, inert::figure(fs::read(recorded)?)).map_err(at_out)?;
                match other {
                    Err(cause) => {
                        drop(redrawn.failed.insert(output.file.clone(), cause.to_string()))
                    }
                    Ok(_) => redrawn.copied.push(output.file.clone()),
                }
            }
        }
        places.insert(&output.file, place);
    }
    let open =
        |output: &Output| places.get(&output.file).cloned().map_or_else(|| (run.open)(output), Ok);
    let run = RunView { open: &open, ..*run };
    let summary = Pages(registry).summary(&run)?;
    fs::write(out.join("report.html"), Pages(registry).page(&run, &summary)?).map_err(at_out)?;
    fs::write(out.join("summary.json"), to_json(&summary)).map_err(at_out)?;
    Ok(redrawn)
}

/// A figure as SVG and PNG; none if drawing it would take more than the default audit runs.
fn draw(
    node: &Node,
    port: &str,
    registry: &Registry,
    rerun: Rerun,
) -> Result<Option<(String, Vec<u8>)>, StageError> {
    let costly = registry
        .get(&node.recipe.kind)
        .is_some_and(|kind| kind.declaration().level > Level::Results);
    if costly || node.runs_a_program() {
        return Ok(None);
    }
    let scratch = tempfile::tempdir()?;
    let file = rerun(&node.name, scratch.path())?.remove(port);
    let svg = fs::read_to_string(
        file.ok_or_else(|| StageError::new(format!("there is no output `{port}`")))?,
    )?;
    let picture = png(&svg)?;
    Ok(Some((svg, picture)))
}
