//! `${name}`: reading params and axes.

use arbiter_artifacts::{Coordinate, Params, plain_text};
use serde_json::Value;

use super::limits::{Allowance, NESTING, VALUE_WEIGHT, weight};
use super::place::Place;
use super::problems::Findings;

/// The names that `${...}` can read. An axis hides a param of the same name.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub params: &'a Params,
    pub axes: &'a [Coordinate],
}

/// What every step of compiling a plan writes to.
pub(crate) struct Ledger {
    pub findings: Findings,
    pub allowance: Allowance,
}

impl Ledger {
    /// Counts memory that the graph will hold; false once the limit is passed.
    pub fn spend(&mut self, weight: usize, place: &Place) -> bool {
        let already_said = self.allowance.is_spent();
        match self.allowance.spend(weight) {
            Err(message) if !already_said => self.findings.add(place, message, None),
            _ => {}
        }
        !self.allowance.is_spent()
    }
}

impl Scope<'_> {
    /// `value` with every `${name}` replaced, or none after a problem. `$${` is a literal `${`.
    pub fn fill(&self, value: &Value, place: &Place, ledger: &mut Ledger) -> Option<Value> {
        match value {
            Value::String(text) if text.contains("${") => self.fill_text(text, place, ledger),
            Value::Array(items) => {
                let fill = |(index, item)| self.fill_part(item, place, index, ledger);
                // Collected twice, so that one fault does not hide the next.
                let items: Vec<_> = items.iter().enumerate().map(fill).collect();
                items.into_iter().collect()
            }
            Value::Object(map) => {
                let fill = |(key, item): (&String, _)| {
                    let item = self.fill_part(item, place, key, ledger)?;
                    ledger.spend(key.len(), place).then(|| (key.clone(), item))
                };
                let entries: Vec<_> = map.iter().map(fill).collect();
                entries.into_iter().collect()
            }
            plain => ledger.spend(weight(plain), place).then(|| plain.clone()),
        }
    }

    fn fill_part(
        &self,
        item: &Value,
        place: &Place,
        step: impl ToString,
        ledger: &mut Ledger,
    ) -> Option<Value> {
        ledger.spend(VALUE_WEIGHT, place).then_some(())?;
        match item {
            Value::Null | Value::Bool(_) | Value::Number(_) => Some(item.clone()),
            _ => self.fill(item, &place.join(step), ledger),
        }
    }

    fn fill_text(&self, text: &str, place: &Place, ledger: &mut Ledger) -> Option<Value> {
        ledger.spend(text.len(), place).then_some(())?;
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                filled.extend([before, "${"]);
                rest = after;
                continue;
            }
            let Some((name, after)) = after.split_once('}') else {
                let hint = "write `$${` for a literal `${`".to_owned();
                ledger.findings.add(place, "`${` is never closed".to_owned(), hint);
                return None;
            };
            let value = self.read(name, place, ledger)?;
            ledger.spend(weight(value), place).then_some(())?;
            if name.len() + "${}".len() == text.len() {
                if place.steps.len() + depth(value) > NESTING {
                    ledger.findings.add(place, super::outline::nesting_message(), None);
                    return None;
                }
                return Some(value.clone());
            }
            filled.extend([before, &plain_text(value)]);
            rest = after;
        }
        Some(Value::String(filled + rest))
    }

    /// The value of `NAME`, or of `NAME[KEY]`: the entry of that mapping that `KEY`'s value names.
    fn read(&self, text: &str, place: &Place, ledger: &mut Ledger) -> Option<&Value> {
        let findings = &mut ledger.findings;
        let Some((name, key)) = text.strip_suffix(']').and_then(|text| text.split_once('[')) else {
            return self.look_up(text, place, findings);
        };
        let (mapping, entry) =
            (self.look_up(name, place, findings)?, self.look_up(key, place, findings)?);
        ledger.spend(weight(entry), place).then_some(())?;
        let findings = &mut ledger.findings;
        let Some(mapping) = mapping.as_object() else {
            findings.add(place, format!("`${{{text}}}` needs `{name}` to be a mapping"), None);
            return None;
        };
        let entry = plain_text(entry);
        if !mapping.contains_key(&entry) {
            let hint = findings.suggest(&entry, mapping.keys().map(String::as_str), "entries");
            findings.add(
                place,
                format!("`{key}` is `{entry}`, which `{name}` does not list"),
                hint,
            );
        }
        mapping.get(&entry)
    }

    fn look_up(&self, name: &str, place: &Place, findings: &mut Findings) -> Option<&Value> {
        let axis = self.axes.iter().find(|axis| axis.name == name).map(|axis| &axis.value);
        let value = axis.or_else(|| self.params.get(name));
        if value.is_none() {
            let known = self.axes.iter().map(|axis| &axis.name).chain(self.params.keys());
            let hint = findings.suggest(name, known.map(String::as_str), "params and axes here");
            findings.add(place, format!("`${{{name}}}` is neither a param nor an axis here"), hint);
        }
        value
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
