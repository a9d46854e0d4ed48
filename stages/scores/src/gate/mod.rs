//! The `gate` kind: criteria declared before the run, decided from its metrics.

mod criterion;
mod evidence;

use std::collections::BTreeSet;

use arbiter_artifacts::printable;
use arbiter_stage::{
    Context, Declaration, Flow, GateRow, Level, Origins, ParamProblem, Phase, PortType, Ports,
    Stage, StageError,
};
use criterion::Criterion;
use evidence::Evidence;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Decides criteria from metrics. Its outcome is the run's verdict; a failed criterion is a result,
/// not an error.
///
/// Wire or gather metrics under any port names: a kind's metrics table, or a command's
/// `name,value` table, one-row table or JSON object. The output `gates` has a row for each
/// criterion: `name`, `passed`, `value`, `measure` and `bound`. The measure names every axis that was
/// filtered or averaged. An undefined value fails its criterion. A filter that matches nothing, or a
/// seed on only one side, is an error.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    /// What must hold: from 1 to 1,000 criteria.
    criteria: Vec<Criterion>,
}

impl Stage for Gate {
    const DECLARATION: Declaration =
        Declaration::new("gate", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        Ports::new().open(PortType::Metrics).output("gates", PortType::Gates)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn origins(&self, context: &Context) -> Result<Option<Origins>, StageError> {
        let evidence = Evidence::read(context)?;
        let rows = self.criteria.iter().map(|it| Ok(vec![it.origin(&evidence)?]));
        Ok(Some(Origins(rows.collect::<Result<_, StageError>>()?)))
    }

    fn validate(&self) -> Vec<ParamProblem> {
        if !(1..=1000).contains(&self.criteria.len()) {
            return vec![ParamProblem::new("criteria", "a gate has from 1 to 1,000 `criteria`")];
        }
        let (mut problems, mut names) = (Vec::new(), BTreeSet::new());
        for (index, criterion) in self.criteria.iter().enumerate() {
            let path = format!("criteria.{index}");
            problems.extend(criterion.problems(&path));
            if !names.insert(&criterion.name) {
                let message = format!("two criteria are named `{}`", criterion.name);
                problems.push(ParamProblem::new(format!("{path}.name"), message));
            }
        }
        problems
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let evidence = Evidence::read(context)?;
        let decide = |criterion: &Criterion| {
            let place = format!("criterion `{}`", printable(&criterion.name));
            criterion.decide(&evidence).map_err(|error| error.at(place))
        };
        let rows = self.criteria.iter().map(decide).collect::<Result<Vec<_>, _>>()?;
        Ok(GateRow::write(&rows, context.output("gates")?)?)
    }
}
