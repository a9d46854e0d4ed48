//! Refuses a command that reads a param or an axis which it is not given. The shell would put
//! nothing in its place, while the run records the value.

use std::collections::BTreeSet;

use super::Command;
use crate::syntax::place::Place;
use crate::syntax::problems::Findings;
use crate::syntax::script::{name_in, variables};
use crate::syntax::{Plan, Stage, Task};

/// Variables of the shell or of a usual environment, whose names a param may have in small letters.
const USUAL: [&str; 16] = [
    "GROUPS",
    "HOME",
    "HOSTNAME",
    "LANG",
    "LINES",
    "COLUMNS",
    "PATH",
    "PWD",
    "PYTHONPATH",
    "RANDOM",
    "SECONDS",
    "SHELL",
    "TMPDIR",
    "TZ",
    "UID",
    "USER",
];
/// The same, by their starts.
const USUAL_STARTS: [&str; 4] = ["ARBITER_", "CUDA_", "OMP_", "SLURM_"];

/// The names of a plan's params and axes.
pub(super) struct Names<'a> {
    plan: &'a Plan,
    /// Each name, after its spelling as a variable.
    all: BTreeSet<(String, &'a str)>,
}

/// A param, an axis or an entry of `with` that a stage's shell text reads.
pub(super) struct Wanted<'a> {
    pub name: &'a str,
    /// What follows the `$`.
    text: &'a str,
    is_param: bool,
    is_fingerprint: bool,
}

impl<'a> Names<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let axes = plan.stages.iter().flat_map(|stage| stage.matrix.keys());
        let names = plan.params.keys().chain(axes);
        Self { plan, all: names.map(|name| (Command::variable(name), name.as_str())).collect() }
    }

    pub fn wanted_by(&self, stage: &'a Stage) -> Vec<Wanted<'a>> {
        let Some(Task::Run(script)) = &stage.action else { return Vec::new() };
        let fingerprints =
            stage.settings.get("fingerprint").into_iter().flat_map(|value| {
                value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
            });
        let fingerprints = fingerprints.filter_map(|value| Some((value.as_str()?, true)));
        let mut wanted = Vec::new();
        for (script, is_fingerprint) in [(script.as_str(), false)].into_iter().chain(fingerprints) {
            for text in variables(script) {
                let own = stage.settings.get("with").and_then(|with| with.get(text)).map(|_| text);
                let mut found = self.find(text).or(own).or_else(|| self.find(name_in(text)));
                if found.is_none() && !is_fingerprint {
                    found = self.find_in_small_letters(name_in(text));
                }
                if let Some(name) = found {
                    let is_param = self.plan.params.contains_key(name);
                    wanted.push(Wanted { name, text, is_param, is_fingerprint });
                }
            }
        }
        wanted
    }

    /// The `lr` that `$LR` stands for.
    fn find_in_small_letters(&self, variable: &str) -> Option<&'a str> {
        if USUAL.contains(&variable) || USUAL_STARTS.iter().any(|it| variable.starts_with(*it)) {
            return None;
        }
        self.find(&variable.to_ascii_lowercase())
    }

    fn find(&self, text: &str) -> Option<&'a str> {
        let variable = Command::variable(text);
        let (found, name) = self.all.range((variable.clone(), "")..).next()?;
        (*found == variable).then_some(name)
    }
}

/// Notes each of `wanted` that `command`, of the stage at `place`, is not given.
pub(super) fn check(wanted: &[Wanted], command: &Command, place: &Place, findings: &mut Findings) {
    if wanted.is_empty() {
        return;
    }
    let values = command.with.keys().chain(command.axes.keys()).chain(&command.secrets);
    let given: BTreeSet<String> = values.map(|name| Command::variable(name)).collect();
    for &Wanted { name, text, is_param, is_fingerprint } in wanted {
        let (read, meant) = (name_in(text), Command::variable(name));
        if command.passed.contains(read) || !is_fingerprint && given.contains(read) {
            continue;
        }
        let (key, message, hint) = if is_fingerprint {
            let message = format!("a fingerprint reads `${read}`, and is given no param or axis");
            ("fingerprint", message, "write the value out".to_owned())
        } else if read != meant && read.eq_ignore_ascii_case(&meant) {
            let message =
                format!("the command reads `${read}`, which is not `{name}` to the shell");
            ("run", message, format!("add `with: {{ {read}: \"${{{name}}}\" }}`"))
        } else if given.contains(&meant) {
            let message = format!("the shell takes `${text}` for the variable `{read}`");
            ("run", message, format!("write `${{{meant}}}`"))
        } else if is_param {
            let message =
                format!("the command reads `${read}`, but is not given the param `{name}`");
            let hint =
                format!("add `with: {{ {meant}: \"${{{name}}}\" }}`; nothing is filled into `run`");
            ("run", message, hint)
        } else {
            let message =
                format!("the command reads `${read}`, but its stage has no axis `{name}`");
            (
                "run",
                message,
                "read a stage that has it through `in`, or add it to `matrix`".to_owned(),
            )
        };
        findings.add(&place.join(key), message, hint);
    }
}
