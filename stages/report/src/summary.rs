//! `summary.json`: every metric, gate and sheet of a run.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::manifest::{COMMAND, Manifest, Node, Output, Source};
use arbiter_artifacts::summary::{Gate, Metric, Sheet, Summary};
use arbiter_artifacts::table::{Table, TableReader};
use arbiter_artifacts::{Form, PortType};
use arbiter_basis::{Analysis, Marks, Recorded, everything, origins, steps};
use arbiter_stage::{GateRow, MetricRow, Origin, Origins, Registry, RunView, StageError};

/// The most rows in one metrics table, gates table or sheet.
const MOST_ROWS: usize = 100_000;
/// The most bytes in a summary, counting each entry's text and [`ENTRY_BYTES`].
const MOST_BYTES: usize = 256 << 20;
const ENTRY_BYTES: usize = 100;

/// Whether a shell command made the node's outputs.
pub fn is_command(node: &Node) -> bool {
    node.recipe.kind == COMMAND
}

/// A parameter that holds text for the report, unless it is absent or blank.
pub fn caption<'a>(node: &'a Node, param: &str) -> Option<&'a str> {
    node.recipe.params.get(param)?.as_str().filter(|text| !text.trim().is_empty())
}

/// The title of a node's sheet or figure.
pub fn title(node: &Node, port: &str) -> String {
    let title = caption(node, "title").unwrap_or(&node.name);
    let port_type = node.outputs[port].port_type;
    let mut alike = node.outputs.values().filter(|output| output.port_type == port_type);
    if alike.nth(1).is_some() { format!("{title}: {port}") } else { title.to_owned() }
}

/// Every figure, with its node and its port.
pub fn figures(manifest: &Manifest) -> impl Iterator<Item = (&Node, &str, &Output)> {
    let outputs = manifest.nodes.iter().flat_map(|node| {
        node.outputs.iter().map(move |(port, output)| (node, port.as_str(), output))
    });
    outputs.filter(|(.., output)| {
        output.port_type == PortType::Figure && output.artifact.form != Form::Folder
    })
}

/// The summary so far, and its size.
struct Assembly<'a> {
    run: &'a RunView<'a>,
    registry: &'a Registry,
    nodes: BTreeMap<&'a str, &'a Node>,
    analysis: &'a Analysis<'a>,
    summary: Summary,
    bytes: usize,
}

/// Reads every output that the summary lists, in the manifest's order.
pub fn assemble(run: &RunView, registry: &Registry) -> Result<Summary, StageError> {
    let (nodes, steps) = (&run.manifest.nodes, steps(run.manifest, registry));
    let analysis = Analysis::of(&steps, &Recorded::new(run.manifest, run.open));
    let mut assembly = Assembly {
        run,
        registry,
        nodes: nodes.iter().map(|node| (node.name.as_str(), node)).collect(),
        analysis: &analysis,
        summary: Summary {
            format: arbiter_artifacts::summary::FORMAT,
            run: run.id,
            name: run.manifest.name.clone(),
            passed: None,
            metrics: Vec::new(),
            gates: Vec::new(),
            tables: Vec::new(),
            exposures: Vec::new(),
        },
        bytes: 0,
    };
    for (_, exposure) in analysis.exposures() {
        assembly.spend(&[&exposure.node, &exposure.path, &exposure.cure])?;
        assembly.summary.exposures.push(exposure.clone());
    }
    for (step, node) in nodes.iter().enumerate() {
        for (port, output) in &node.outputs {
            let added = match output.port_type {
                _ if output.artifact.form == Form::Folder => Ok(()),
                PortType::Metrics => {
                    assembly.add_metrics(node, output, &analysis.output(step, port))
                }
                PortType::Gates => assembly.add_gates(step, node, output),
                PortType::Sheet => assembly.add_sheet(step, node, port, output),
                _ => Ok(()),
            };
            added.map_err(|error| error.at(&output.file))?;
        }
    }
    let mut summary = assembly.summary;
    let gates = &summary.gates;
    summary.passed = (!gates.is_empty()).then(|| gates.iter().all(|gate| gate.passed));
    Ok(summary)
}

/// What the cells of one node's sheet, or its criteria, rest on.
struct Cells {
    origins: Origins,
    reads: Vec<Marks>,
    own: Marks,
}

impl Cells {
    fn marks(&self, origin: &Origin) -> Marks {
        Marks::joined(origin.inputs.iter().filter_map(|at| self.reads.get(*at)).chain([&self.own]))
    }
}

fn scripts(marks: &Marks) -> Vec<String> {
    marks.scripts.iter().map(ToString::to_string).collect()
}

impl Assembly<'_> {
    fn spend(&mut self, texts: &[&str]) -> Result<(), StageError> {
        self.bytes += ENTRY_BYTES + texts.iter().map(|text| text.len()).sum::<usize>();
        if self.bytes > MOST_BYTES {
            let message = format!("the summary would be larger than {} MiB", MOST_BYTES >> 20);
            return Err(
                StageError::new(message).with_hint("write long lists of numbers as plain tables")
            );
        }
        Ok(())
    }

    fn table(&self, output: &Output) -> Result<Table, StageError> {
        let reader = TableReader::open(&(self.run.open)(output)?)?;
        if reader.rows() > MOST_ROWS {
            let message = format!("a {} may have at most {MOST_ROWS} rows", output.port_type);
            return Err(StageError::new(message));
        }
        Ok(reader.read_all()?)
    }

    fn spend_on(&mut self, marks: &Marks) -> Result<(), StageError> {
        let paths = [&marks.exposed, &marks.undecided].into_iter().flatten().map(|it| &*it.path);
        paths.chain(marks.scripts.iter().map(|it| &**it)).try_for_each(|text| self.spend(&[text]))
    }

    fn cells(&self, step: usize, node: &Node) -> Cells {
        let open = |source: &Source| {
            let output = match &source.node {
                Some(name) => {
                    self.nodes.get(&**name).and_then(|it| it.outputs.get(&source.port)).cloned()
                }
                None => self.run.manifest.inputs.get(&source.port).map(|artifact| Output {
                    file: format!("inputs/{}", source.port),
                    port_type: PortType::File,
                    artifact: *artifact,
                }),
            };
            (self.run.open)(&output.ok_or_else(|| StageError::new("it is left out"))?)
        };
        // With an input lacking or unreadable, each cell takes the marks of all.
        let origins = origins(node, self.registry, &open).unwrap_or_else(|_| everything(node));
        Cells { origins, reads: self.analysis.reads(step), own: self.analysis.own(step) }
    }

    fn add_metrics(
        &mut self,
        node: &Node,
        output: &Output,
        marks: &Marks,
    ) -> Result<(), StageError> {
        let rows = if is_command(node) {
            // Only its name made this file a metrics table, so it may be a log of every epoch.
            arbiter_tables::find_metrics(&(self.run.open)(output)?)?.unwrap_or_default()
        } else {
            MetricRow::from_table(&self.table(output)?)?
        };
        for MetricRow { name, value, interval, note } in rows {
            self.spend(&[&node.name, &name, note.as_deref().unwrap_or_default()])?;
            self.spend_on(marks)?;
            let ((low, high), [exposed, undecided]) = (interval.unzip(), marks.paths());
            self.summary.metrics.push(Metric {
                node: node.name.clone(),
                name,
                value,
                low,
                high,
                note,
                asserted: marks.asserted,
                basis: marks.basis(),
                exposed,
                undecided,
                scripts: scripts(marks),
            });
        }
        Ok(())
    }

    fn add_gates(&mut self, step: usize, node: &Node, output: &Output) -> Result<(), StageError> {
        let (rows, cells) = (GateRow::from_table(&self.table(output)?)?, self.cells(step, node));
        let stage = |source: &Source| match source.node.as_deref().and_then(|it| self.nodes.get(it))
        {
            Some(node) => node.stage.clone(),
            None => format!("inputs.{}", source.port),
        };
        let stages = Vec::from_iter(node.reads.values().flatten().map(stage));
        for (row, GateRow { name, passed, value, measure, bound }) in rows.into_iter().enumerate() {
            let origin = cells.origins.at(row, 0);
            // Only a forged table has a criterion that its kind does not know.
            let mut marks = cells.marks(origin);
            marks.recorded |= origin.inputs.is_empty();
            let from = BTreeSet::from_iter(origin.inputs.iter().filter_map(|at| stages.get(*at)));
            let from = Vec::from_iter(from.into_iter().cloned());
            self.spend(&[&node.name, &name, &measure, &bound, &from.concat()])?;
            self.spend_on(&marks)?;
            let [exposed, undecided] = marks.paths();
            self.summary.gates.push(Gate {
                node: node.name.clone(),
                name,
                passed,
                value,
                measure,
                bound,
                asserted: marks.asserted,
                basis: marks.basis(),
                exposed,
                undecided,
                scripts: scripts(&marks),
                from,
            });
        }
        Ok(())
    }

    fn add_sheet(
        &mut self,
        step: usize,
        node: &Node,
        port: &str,
        output: &Output,
    ) -> Result<(), StageError> {
        let (table, title) = (self.table(output)?, title(node, port));
        self.spend(&[&node.name, &title])?;
        let mut rows = vec![Vec::new(); table.rows()];
        for name in table.names() {
            self.spend(&[name])?;
            for (row, cell) in rows.iter_mut().zip(table.display(name)?) {
                let cell = cell.unwrap_or_default();
                self.spend(&[&cell])?;
                row.push(cell);
            }
        }
        let (cells, mut known) = (self.cells(step, node), BTreeMap::new());
        let mut bases = vec![Vec::new(); rows.len()];
        for (row, texts) in rows.iter().enumerate() {
            for (column, text) in texts.iter().enumerate() {
                let origin = cells.origins.at(row, column);
                // One origin may stand for many cells, and have many inputs.
                let basis = known.entry(std::ptr::from_ref(origin));
                let basis = *basis.or_insert_with(|| cells.marks(origin).basis());
                let is_label = origin.inputs.is_empty() && !cells.reads.is_empty();
                bases[row].push(Some(basis).filter(|_| !is_label && !text.is_empty()));
            }
        }
        let columns = table.names().into_iter().map(str::to_owned).collect();
        self.summary.tables.push(Sheet { node: node.name.clone(), title, columns, rows, bases });
        Ok(())
    }
}
