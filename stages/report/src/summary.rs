//! `summary.json`: every metric, gate and sheet of a run.

use std::collections::BTreeSet;

use arbiter_artifacts::manifest::{COMMAND, Manifest, Node, Output, Source};
use arbiter_artifacts::summary::{Gate, Metric, Sheet, Summary};
use arbiter_artifacts::table::{Table, TableReader};
use arbiter_artifacts::{Form, PortType};
use arbiter_stage::{GateRow, MetricRow, RunView, StageError};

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
    /// The metrics tables that kinds have computed, by node and port.
    computed: BTreeSet<(&'a str, &'a str)>,
    summary: Summary,
    bytes: usize,
}

/// Reads every output that the summary lists, in the manifest's order.
pub fn assemble(run: &RunView) -> Result<Summary, StageError> {
    let nodes = &run.manifest.nodes;
    let kinds = nodes.iter().filter(|node| !is_command(node));
    let mut assembly = Assembly {
        run,
        computed: kinds.flat_map(metrics_ports).collect(),
        summary: Summary {
            format: arbiter_artifacts::summary::FORMAT,
            run: run.id,
            name: run.manifest.name.clone(),
            passed: None,
            metrics: Vec::new(),
            gates: Vec::new(),
            tables: Vec::new(),
        },
        bytes: 0,
    };
    for node in nodes {
        for (port, output) in &node.outputs {
            let added = match output.port_type {
                _ if output.artifact.form == Form::Folder => Ok(()),
                PortType::Metrics => assembly.add_metrics(node, output),
                PortType::Gates => assembly.add_gates(node, output),
                PortType::Sheet => assembly.add_sheet(node, port, output),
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

fn metrics_ports(node: &Node) -> impl Iterator<Item = (&str, &str)> {
    let ports = node.outputs.iter().filter(|(_, output)| output.port_type == PortType::Metrics);
    ports.map(|(port, _)| (node.name.as_str(), port.as_str()))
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

    fn add_metrics(&mut self, node: &Node, output: &Output) -> Result<(), StageError> {
        let asserted = is_command(node);
        let rows = if asserted {
            // Only its name made this file a metrics table, so it may be a log of every epoch.
            arbiter_tables::find_metrics(&(self.run.open)(output)?)?.unwrap_or_default()
        } else {
            MetricRow::from_table(&self.table(output)?)?
        };
        for MetricRow { name, value, interval, note } in rows {
            self.spend(&[&node.name, &name, note.as_deref().unwrap_or_default()])?;
            let (low, high) = interval.unzip();
            self.summary.metrics.push(Metric {
                node: node.name.clone(),
                name,
                value,
                low,
                high,
                note,
                asserted,
            });
        }
        Ok(())
    }

    fn add_gates(&mut self, node: &Node, output: &Output) -> Result<(), StageError> {
        // A stated number is no better for having been copied into another file on its way here.
        let is_computed = |source: &Source| {
            source.node.as_deref().is_some_and(|node| self.computed.contains(&(node, &source.port)))
        };
        let asserted = is_command(node) || !node.reads.values().flatten().all(is_computed);
        for GateRow { name, passed, value, measure, bound } in
            GateRow::from_table(&self.table(output)?)?
        {
            self.spend(&[&node.name, &name, &measure, &bound])?;
            let node = node.name.clone();
            self.summary.gates.push(Gate { node, name, passed, value, measure, bound, asserted });
        }
        Ok(())
    }

    fn add_sheet(&mut self, node: &Node, port: &str, output: &Output) -> Result<(), StageError> {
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
        let columns = table.names().into_iter().map(str::to_owned).collect();
        self.summary.tables.push(Sheet { node: node.name.clone(), title, columns, rows });
        Ok(())
    }
}
