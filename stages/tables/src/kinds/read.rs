//! The `table.read` kind.

use arbiter_artifacts::table::{TableReader, TableWriter};
use arbiter_stage::{
    Columns, Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};

use crate::read::quoted;
use crate::{ReadOptions, Rows, column_name};

impl Stage for ReadOptions {
    const DECLARATION: Declaration =
        Declaration::new("table.read", Phase::Data, Level::Results, env!("ARBITER_CODE"))
            .names_identifier("row_id");

    fn ports(&self) -> Ports {
        Ports::new().input("file", PortType::File).output("table", PortType::Table)
    }

    fn flow(&self) -> Flow {
        let columns = match self.columns.is_empty() {
            true => Columns::all(),
            false => Columns::only(self.listed().chain(&self.row_id)),
        };
        let flow = Flow::mixing().copy("table", "file", columns);
        if self.names.is_empty() && self.header_line.is_none() {
            return flow;
        }
        flow.renaming(format!("{:?} {:?}", self.names, self.header_line))
    }

    fn validate(&self) -> Vec<ParamProblem> {
        self.problems()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let (first, rows) = super::peek(Rows::open(context.input("file")?, self)?)?;
        let mut writer = TableWriter::tuned(context.output("table")?, &first)?;
        drop(first);
        for part in rows {
            writer.append(&part?)?;
            if context.monitor.interrupted() {
                return Err(StageError::Interrupted);
            }
        }
        Ok(writer.finish()?)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let table = TableReader::open(context.output("table")?)?.empty();
        let promised = self.listed().chain(&self.row_id);
        let absent = promised.filter(|name| column_name(&table, name).is_err());
        Ok(absent.map(|name| format!("the table has no column {}", quoted(name))).collect())
    }
}
