//! What one cell of a stage does: its kind or command, with `${name}` filled in.

use std::collections::BTreeMap;

use arbiter_artifacts::manifest::COMMAND;
use arbiter_artifacts::{Digest, Params};
use arbiter_stage::{Ports, Registry};
use serde_json::Value;

use super::settings::{FOR_PEOPLE, Settings};
use super::{Command, Outside, Slot, Work, file_name};
use crate::syntax::Task;
use crate::syntax::limits::weight;
use crate::syntax::scope::Ledger;

/// The part of a node that does not depend on other nodes.
pub(super) struct Job {
    pub work: Work,
    pub code: Option<Digest>,
    pub params: Params,
    pub outputs: BTreeMap<String, Slot>,
    pub outside: BTreeMap<String, Outside>,
    /// None for a command or an unknown kind, which take any ports.
    pub ports: Option<Ports>,
}

impl Settings<'_> {
    pub(super) fn job(&self, registry: &Registry, ledger: &mut Ledger) -> Option<Job> {
        let (mut with, complete) = self.with(ledger);
        let name = match self.stage.action.as_ref()? {
            Task::Uses(name) => name,
            Task::Run(script) => {
                let (command, outside) = Command::read(script, with, self, ledger);
                let (params, outputs) = (command.params(), command.slots());
                return Some(Job {
                    work: Work::Command(command),
                    code: self.options.command_code,
                    params,
                    outputs,
                    outside,
                    ports: None,
                });
            }
        };
        let Some(kind) = registry.get(name) else {
            if self.options.unknown_kinds && name != COMMAND {
                let work = Work::Unknown(name.clone());
                return Some(Job {
                    work,
                    code: None,
                    params: with,
                    outputs: BTreeMap::new(),
                    outside: BTreeMap::new(),
                    ports: None,
                });
            }
            let hint = ledger.findings.suggest(
                name,
                registry.kinds().map(|kind| kind.declaration().name),
                "kinds",
            );
            ledger.findings.add(
                &self.stage.place.join("uses"),
                format!("there is no kind `{name}`"),
                hint,
            );
            return None;
        };
        complete.then_some(())?;
        if self.is_for_people && kind.schema()["properties"].get(FOR_PEOPLE).is_some() {
            with.entry(FOR_PEOPLE.to_owned()).or_insert(true.into());
        }
        let configured = kind.configure(&with).map_err(|problems| {
            for problem in problems {
                let steps = problem.path.split('.').filter(|step| !step.is_empty());
                let mut place =
                    steps.fold(self.stage.place.join("with"), |place, step| place.join(step));
                place.at_key = problem.message.contains("has no parameter");
                let message = format!("stage `{}`: {}", self.stage.name, problem.message);
                ledger.findings.add(&place, message, problem.hint);
            }
        });
        let configured = configured.ok()?;
        let mut params = configured.params();
        ledger.spend(params.values().map(weight).sum(), &self.stage.place).then_some(())?;
        let mut outside = BTreeMap::new();
        for param in configured.programs() {
            if let Some(Value::String(program)) = params.get_mut(param) {
                let named = Outside::Program { param: param.to_owned(), program: program.clone() };
                outside.insert(format!("program {param}"), named);
                *program = file_name(program).to_owned();
            }
        }
        let is_wired = |port: &str| self.stage.links.iter().any(|link| link.port == port);
        let ports = configured.ports().where_wired(is_wired);
        let slots = ports.outputs.iter().map(|port| {
            (port.name.clone(), Slot { file: port.file_name(), port_type: port.port_type })
        });
        let work = Work::Kind { declaration: *kind.declaration(), configured };
        let code = Some(registry.code_of(kind));
        Some(Job { work, code, params, outputs: slots.collect(), outside, ports: Some(ports) })
    }
}
