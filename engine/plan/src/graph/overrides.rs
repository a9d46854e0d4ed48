//! The values that a caller gives in place of a plan's params.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use arbiter_artifacts::sorted;
use serde_json::Value;

use super::settings::CompileOptions;
use crate::syntax::place::Place;
use crate::syntax::problems::Findings;
use crate::syntax::scope::Ledger;
use crate::syntax::{Plan, lints, yaml};

#[derive(Default)]
pub(super) struct Overrides {
    /// The params that were set.
    names: BTreeSet<String>,
    /// The assignments that hold a number, as they were typed.
    pub typed: BTreeMap<String, String>,
}

impl Overrides {
    pub fn apply(plan: &mut Plan, options: &CompileOptions, findings: &mut Findings) -> Self {
        let mut overrides = Self::default();
        let recorded = options.params.iter().filter(|(name, value)| {
            !options.assignments.contains_key(*name) && plan.params.get(*name) != Some(value)
        });
        let mut given: Vec<_> = recorded.map(|(name, it)| (name, it.clone(), it.clone())).collect();
        for (name, text) in &options.assignments {
            let (mut value, mut written) = yaml::parse_value(text);
            if !value.is_string() && plan.params.get(name).is_some_and(Value::is_string) {
                (value, written) = (text.as_str().into(), text.as_str().into());
            }
            if written != value {
                overrides.typed.insert(name.clone(), text.clone());
            }
            if !options.has_run {
                lints::refuse(&mut value, text, &mut Place::default(), &mut |_, what, cure| {
                    findings.add_unplaced(format!("in the value set for `{name}`, {what}"), cure);
                });
            }
            given.push((name, value, written));
        }
        for (name, value, written) in given {
            let Some(param) = plan.params.get_mut(name) else {
                let hint = findings.suggest(name, plan.params.keys().map(String::as_str), "params");
                findings.add_unplaced(format!("the plan has no param `{name}` to set"), hint);
                continue;
            };
            match misfit(param, &value).filter(|_| !options.has_run) {
                Some((default, found)) => {
                    let (wanted, hint) = describe(default);
                    let verb = if std::ptr::eq(found, &value) { "is" } else { "holds" };
                    let message = format!("param `{name}` {verb} {wanted}, and is set to {found}");
                    findings.add_unplaced(message, hint.to_owned());
                }
                None => {
                    *param = sorted(value);
                    plan.written["params"][name] = written;
                    overrides.names.insert(name.clone());
                }
            }
        }
        overrides
    }

    /// Notes each param that was set and never read, which the run would record all the same.
    pub fn check_read(&self, ledger: &mut Ledger) {
        for name in self.names.difference(&ledger.params_read) {
            let hint = format!("give it to a stage with `with: {{ {name}: \"${{{name}}}\" }}`");
            ledger
                .findings
                .add_unplaced(format!("param `{name}` is set, but nothing reads it"), hint);
        }
    }
}

/// The first part of `value` that has another type than its place has in `default`, after that
/// part of the default. `null` fits anywhere, and anything fits in its place.
fn misfit<'a>(default: &'a Value, value: &'a Value) -> Option<(&'a Value, &'a Value)> {
    match (default, value) {
        (Value::Null, _) | (_, Value::Null) => None,
        (Value::Array(usual), Value::Array(items)) => {
            let first = usual.first()?;
            let is_uniform = usual.iter().all(|item| misfit(first, item).is_none());
            items.iter().filter(|_| is_uniform).find_map(|item| misfit(first, item))
        }
        (Value::Object(usual), Value::Object(entries)) => {
            entries.iter().find_map(|(key, item)| misfit(usual.get(key)?, item))
        }
        _ => (discriminant(default) != discriminant(value)).then_some((default, value)),
    }
}

/// The type of `value`, and how to write one.
fn describe(value: &Value) -> (&'static str, &'static str) {
    match value {
        Value::Bool(_) => ("true or false", "write `true` or `false`"),
        Value::Number(_) => ("a number", lints::DECIMAL_POINT),
        Value::Array(_) => ("a list", "write a list in brackets and quotes, as in '[1, 2]'"),
        Value::Object(_) => ("a mapping", "write a mapping in braces and quotes, as in '{a: 1}'"),
        Value::String(_) | Value::Null => ("text", "put double quotes around it"),
    }
}
