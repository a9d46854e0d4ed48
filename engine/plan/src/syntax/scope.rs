//! `${name}`: reading params and axes.

use std::collections::BTreeSet;

use arbiter_artifacts::{Coordinate, Params, plain_text};
use serde_json::Value;

use super::limits::{Allowance, MAPPING_WEIGHT, NESTING, VALUE_WEIGHT, weight};
use super::place::Place;
use super::problems::Findings;

/// The names that `${...}` can read. An axis hides a param of the same name.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub params: &'a Params,
    /// The whole plan, with the text of each number in its place.
    pub written: &'a Value,
    pub axes: &'a [Coordinate],
    /// The same for the value of each axis.
    pub written_axes: &'a [&'a Value],
}

/// What every step of compiling a plan writes to.
#[derive(Default)]
pub(crate) struct Ledger {
    pub findings: Findings,
    pub allowance: Allowance,
    pub params_read: BTreeSet<String>,
    pub axes_read: BTreeSet<String>,
    /// Whether some number has become other text than JSON would give.
    pub keeps_spelling: bool,
}

impl Ledger {
    /// Counts memory that the graph will hold; false once the limit is passed.
    pub fn spend(&mut self, weight: usize, place: &Place) -> bool {
        if let Some(message) = self.allowance.spend(weight) {
            self.findings.add(place, message, None);
        }
        !self.allowance.is_spent()
    }
}

/// How a number was `written`, unless JSON writes it so too.
pub(crate) fn spelling<'a>(value: &Value, written: &'a Value) -> Option<&'a str> {
    let (number, text) = (value.as_number()?, written.as_str()?);
    (!text.contains('$') && number.to_string() != text).then_some(text)
}

impl<'a> Scope<'a> {
    /// The scope outside any matrix.
    pub fn new(params: &'a Params, written: &'a Value) -> Self {
        Self { params, written, axes: &[], written_axes: &[] }
    }

    /// `value` with every `${name}` replaced, or none after a problem. `$${` is a literal `${`.
    pub fn fill(&self, value: &Value, place: &Place, ledger: &mut Ledger) -> Option<Value> {
        ledger.allowance.before_setting = Some(ledger.allowance.spent);
        let filled = self.fill_value(value, place, ledger);
        ledger.allowance.before_setting = None;
        filled
    }

    /// A part of [`Scope::written`] or, if that is a whole `${name}`, the part that it names.
    pub fn follow(&self, written: &'a Value) -> &'a Value {
        let name = written.as_str().and_then(|text| text.strip_prefix("${")?.strip_suffix('}'));
        let read = |name| self.read(name, &Place::default(), &mut Ledger::default());
        name.and_then(read).map_or(written, |(_, written)| written)
    }

    fn fill_value(&self, value: &Value, place: &Place, ledger: &mut Ledger) -> Option<Value> {
        match value {
            Value::String(text) if text.contains("${") => self.fill_text(text, place, ledger),
            Value::Array(items) => {
                let fill = |(index, item)| self.fill_part(item, place, index, ledger);
                // Collected twice, so that one fault does not hide the next.
                let items: Vec<_> = items.iter().enumerate().map(fill).collect();
                items.into_iter().collect()
            }
            Value::Object(map) => {
                ledger.spend(MAPPING_WEIGHT, place).then_some(())?;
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
            _ => self.fill_value(item, &place.join(step), ledger),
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
            let (value, written) = self.read(name, place, ledger)?;
            ledger.spend(weight(value), place).then_some(())?;
            if name.len() + "${}".len() == text.len() {
                if place.steps.len() + depth(value) > NESTING {
                    ledger.findings.add(place, super::outline::nesting_message(), None);
                    return None;
                }
                return Some(value.clone());
            }
            let spelt = spelling(value, written);
            ledger.keeps_spelling |= spelt.is_some();
            ledger.spend(spelt.map_or(0, str::len), place).then_some(())?;
            filled.extend([before, &spelt.map_or_else(|| plain_text(value), str::to_owned)]);
            rest = after;
        }
        Some(Value::String(filled + rest))
    }

    /// The value of `NAME`, or of `NAME[KEY]`: the entry of that mapping that `KEY`'s value names.
    /// Beside it stands the same as it was written.
    fn read(
        &self,
        text: &str,
        place: &Place,
        ledger: &mut Ledger,
    ) -> Option<(&'a Value, &'a Value)> {
        let Some((name, key)) = text.strip_suffix(']').and_then(|text| text.split_once('[')) else {
            return self.look_up(text, place, ledger);
        };
        let (mapping, written) = self.look_up(name, place, ledger)?;
        let (entry, written_entry) = self.look_up(key, place, ledger)?;
        ledger.spend(weight(entry), place).then_some(())?;
        let findings = &mut ledger.findings;
        let Some(mapping) = mapping.as_object() else {
            findings.add(place, format!("`${{{text}}}` needs `{name}` to be a mapping"), None);
            return None;
        };
        let spelt = spelling(entry, written_entry).filter(|spelt| mapping.contains_key(*spelt));
        ledger.keeps_spelling |= spelt.is_some();
        let entry = spelt.map_or_else(|| plain_text(entry), str::to_owned);
        if !mapping.contains_key(&entry) {
            let hint = findings.suggest(&entry, mapping.keys().map(String::as_str), "entries");
            findings.add(
                place,
                format!("`{key}` is `{entry}`, which `{name}` does not list"),
                hint,
            );
        }
        Some((mapping.get(&entry)?, &written[&entry]))
    }

    fn look_up(
        &self,
        name: &str,
        place: &Place,
        ledger: &mut Ledger,
    ) -> Option<(&'a Value, &'a Value)> {
        if let Some(at) = self.axes.iter().position(|axis| axis.name == name) {
            ledger.axes_read.insert(name.to_owned());
            return Some((&self.axes[at].value, self.written_axes[at]));
        }
        if let Some(value) = self.params.get(name) {
            ledger.params_read.insert(name.to_owned());
            return Some((value, &self.written["params"][name]));
        }
        let known = self.axes.iter().map(|axis| &axis.name).chain(self.params.keys());
        let hint = ledger.findings.suggest(name, known.map(String::as_str), "params and axes here");
        ledger.findings.add(
            place,
            format!("`${{{name}}}` is neither a param nor an axis here"),
            hint,
        );
        None
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
