//! Refuses what is plainly meant to read a param and does not: `$lr` under `with`, which stays
//! text, and a misspelt `${lrr}` in a command, which the shell takes for nothing.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Command, Node};
use crate::syntax::place::Place;
use crate::syntax::scope::Ledger;
use crate::syntax::script::{expanded, name_in};
use crate::syntax::{Plan, Task};

/// How many pairs of names are compared in one plan, so that a huge one takes no quadratic time.
const COMPARISONS: usize = 200_000;
/// Shorter names are all one slip apart.
const SHORTEST_MISSPELT: usize = 3;

struct Checker<'a> {
    plan: &'a Plan,
    /// The params, and the axes of all stages.
    names: BTreeSet<&'a str>,
    comparisons_left: Cell<usize>,
}

/// Checks a plan that has no other problem, and expands to `nodes`.
pub(super) fn check(plan: &Plan, nodes: &[Node], ledger: &mut Ledger) {
    let axes = plan.stages.iter().flat_map(|stage| stage.matrix.keys());
    let names = plan.params.keys().chain(axes).map(String::as_str).collect();
    let checker = Checker { plan, names, comparisons_left: Cell::new(COMPARISONS) };
    let commands = nodes.iter().filter_map(|node| Some((node.stage.as_str(), node.command()?)));
    let commands = BTreeMap::from_iter(commands);
    for stage in &plan.stages {
        // Such a script may expand a value's text, or get variables from anywhere.
        if matches!(&stage.action, Some(Task::Run(script)) if words(script).any(|it| it == "eval"))
        {
            continue;
        }
        if let Some(with) = stage.settings.get("with") {
            checker.value(with, &stage.place.join("with"), ledger);
        }
        if let Some(command) = commands.get(stage.name.as_str()) {
            checker.command(command, &stage.place.join("run"), ledger);
        }
    }
}

fn words(script: &str) -> impl Iterator<Item = &str> {
    script.split(|c: char| c.is_whitespace() || ";&|(".contains(c))
}

impl Checker<'_> {
    /// The name among `known` that is one slip of the keyboard from `name`.
    fn meant<'b>(&self, name: &str, known: impl Iterator<Item = &'b str>) -> Option<&'b str> {
        if name.len() < SHORTEST_MISSPELT || name.len() > 100 {
            return None;
        }
        for other in known {
            self.comparisons_left.set(self.comparisons_left.get().checked_sub(1)?);
            if other.len().abs_diff(name.len()) <= 1 && strsim::osa_distance(name, other) == 1 {
                return Some(other);
            }
        }
        None
    }

    fn value(&self, value: &Value, place: &Place, ledger: &mut Ledger) {
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.value(item, &place.join(index), ledger);
                }
            }
            Value::Object(map) => {
                for (key, item) in map {
                    self.value(item, &place.join(key), ledger);
                }
            }
            Value::String(text) => self.text(text, place, ledger),
            _ => {}
        }
    }

    fn text(&self, text: &str, place: &Place, ledger: &mut Ledger) {
        let is_name =
            |it: &&str| !it.is_empty() && name_in(&it.replace('-', "_")).len() == it.len();
        let (name, meant) = match text.strip_prefix('$').filter(is_name) {
            Some(name) => {
                let known = self.names.get(name).copied();
                (name, known.or_else(|| self.meant(name, self.names.iter().copied())))
            }
            None => match self.unread_param_in(text, ledger) {
                Some(name) => (name, Some(name)),
                None => return,
            },
        };
        let hint = match meant {
            Some(meant) => format!("write `${{{meant}}}`; text that is meant so can be a param"),
            None if place.steps.last().is_some_and(|key| key == name) => {
                format!("write `${{{name}}}` for a param, or list a variable under `env`")
            }
            None => return,
        };
        ledger.findings.add(place, format!("`${name}` is not filled in, and stays text"), hint);
    }

    /// A param that a longer text names as `$lr`, and that nothing reads. One that is read elsewhere
    /// may well be a template's own variable here.
    fn unread_param_in<'b>(&self, text: &'b str, ledger: &Ledger) -> Option<&'b str> {
        let after_dollars = || text.split('$').skip(1);
        let is_formula = after_dollars().any(|it| name_in(it).is_empty() && !it.starts_with('{'));
        let is_unread =
            |it: &&str| self.plan.params.contains_key(*it) && !ledger.params_read.contains(*it);
        after_dollars().map(name_in).find(is_unread).filter(|_| !is_formula)
    }

    fn command(&self, command: &Command, place: &Place, ledger: &mut Ledger) {
        let script = &command.script;
        let values = command.with.keys().chain(command.axes.keys());
        let given = values.chain(&command.passed).chain(&command.secrets);
        let given = BTreeSet::from_iter(given.map(|name| Command::variable(name)));
        let mut unknown = expanded(script);
        // Variables in capitals also come from the shell, or from a cluster's `setup`.
        unknown.retain(|name| !given.contains(*name) && name.starts_with(char::is_lowercase));
        if unknown.is_empty() || sources_a_file(script) {
            return;
        }
        let provided = provided_for(script);
        for name in unknown.difference(&provided) {
            let known = given.iter().map(String::as_str).chain(self.names.iter().copied());
            if let Some(meant) = self.meant(name, known) {
                let message = format!("the command reads `${name}`, which nothing sets");
                ledger.findings.add(place, message, format!("did you mean `${meant}`?"));
            }
        }
    }
}

fn sources_a_file(script: &str) -> bool {
    let commands = script.split(['\n', ';', '&', '|', '(', '{']);
    let mut first_words = commands.filter_map(|command| {
        command.split_whitespace().find(|word| !["then", "else", "do"].contains(word))
    });
    first_words.any(|word| word == "." || word == "source")
}

/// The names that a script may set in any way, since they occur without `$`, and those that it
/// gives a default, as in `${name:-1}`.
fn provided_for(script: &str) -> BTreeSet<&str> {
    let (mut provided, mut at) = (BTreeSet::new(), 0);
    while let Some(first) = script[at..].chars().next() {
        let name = name_in(&script[at..]);
        let (before, after) = (&script[..at], &script[at + name.len()..]);
        let has_default = after.trim_start_matches(':').starts_with(['-', '+', '=', '?']);
        if !before.ends_with('$') && (!before.ends_with("${") || has_default) {
            provided.insert(name);
        }
        at += name.len().max(first.len_utf8());
    }
    provided
}
