//! What one cell of a stage does: its kind or command, with `${name}` filled in.

use std::collections::BTreeMap;

use arbiter_artifacts::manifest::COMMAND;
use arbiter_artifacts::{Digest, Params, sorted};
use arbiter_slurm::Request;
use arbiter_stage::{Ports, Registry};
use serde_json::Value;

use super::{CompileOptions, Outside, Resources, Slot, Work};
use crate::command::Command;
use crate::plan::limits::weight;
use crate::plan::problems::Place;
use crate::plan::scope::{Ledger, Scope};
use crate::plan::{Action, Stage, fields, request};

/// A kind that has a parameter of this name gets `true` for it if no stage reads its outputs.
pub const FOR_PEOPLE: &str = "for_people";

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

/// A stage's settings as one cell sees them.
pub(crate) struct Settings<'a> {
    pub stage: &'a Stage,
    pub scope: Scope<'a>,
    pub options: &'a CompileOptions,
    /// Whether no stage reads this one's outputs, which are therefore for people.
    pub is_for_people: bool,
}

impl Settings<'_> {
    /// The filled value of `key`; none if it is absent or has a problem.
    pub fn get(&self, key: &str, ledger: &mut Ledger) -> Option<(Value, Place)> {
        let value = self.stage.settings.get(key)?;
        let place = self.stage.place.join(key);
        Some((self.scope.fill(value, &place, ledger)?, place))
    }

    pub(super) fn resources(&self, ledger: &mut Ledger) -> (Resources, Request) {
        let asked = request::KEYS.map(|key| self.get(key, ledger));
        let request = request::read(asked, &mut ledger.findings);
        let mut given = |key| self.get(key, ledger).filter(|(value, _)| !value.is_null());
        let [retries, timeout, every] = ["retries", "timeout", "snapshot_every"].map(&mut given);
        let findings = &mut ledger.findings;
        let resources = Resources {
            cores: request.cores,
            retries: retries
                .and_then(|(value, place)| fields::count(&value, [0, 100], &place, findings))
                .unwrap_or(0),
            timeout: timeout.and_then(|(value, place)| fields::duration(&value, &place, findings)),
            snapshot_every: every
                .and_then(|(value, place)| fields::duration(&value, &place, findings)),
        };
        (resources, request)
    }

    /// The entries of `with`, and whether all of them could be read.
    fn with(&self, ledger: &mut Ledger) -> (Params, bool) {
        let before = ledger.findings.count();
        let entries = self
            .get("with", ledger)
            .map(|(value, place)| fields::mapping(sorted(value), &place, &mut ledger.findings));
        (
            entries.into_iter().flatten().collect(),
            ledger.findings.count() == before && !ledger.allowance.is_spent(),
        )
    }

    pub(super) fn job(&self, registry: &Registry, ledger: &mut Ledger) -> Option<Job> {
        let (mut with, complete) = self.with(ledger);
        let name = match self.stage.action.as_ref()? {
            Action::Uses(name) => name,
            Action::Run(script) => {
                let (command, outside) = Command::read(script, with, self, ledger);
                let (params, outputs) = (command.params(), command.slots());
                return Some(Job {
                    work: Work::Command(command),
                    code: Some(registry.revisions().code(COMMAND, &Command::sources())),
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
        let ports = configured.ports();
        let slots = ports.outputs.iter().map(|port| {
            (port.name.clone(), Slot { file: port.file_name(), port_type: port.port_type })
        });
        let work = Work::Kind { declaration: *kind.declaration(), configured };
        let code = Some(registry.code_of(kind));
        Some(Job { work, code, params, outputs: slots.collect(), outside, ports: Some(ports) })
    }
}

/// The last part of a path, which is all of it that a key may hold.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
