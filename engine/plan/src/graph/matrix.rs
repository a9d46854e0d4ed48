//! A stage's axes: those it inherits from what it reads, joined with its own.

use std::collections::BTreeMap;
use std::rc::Rc;

use arbiter_artifacts::{Cell, Coordinate, Spelling, sorted};
use serde_json::Value;

use crate::syntax::limits::{AXES, NODES, VALUE_WEIGHT, weight};
use crate::syntax::place::Place;
use crate::syntax::scope::{Ledger, Scope};
use crate::syntax::{Link, Over, Stage, fields};

pub(super) struct Axis {
    pub name: String,
    pub values: Vec<Value>,
    /// Each value with the text of each number in its place.
    written: Vec<Value>,
    pub spellings: Vec<Spelling>,
    /// Each value's JSON, which tells `1` from `1.0` as a key does.
    identities: Vec<String>,
    positions: BTreeMap<String, usize>,
}

impl Axis {
    fn new(name: &str, values: Vec<Value>, written: Vec<Value>) -> Rc<Self> {
        let identities: Vec<String> = values.iter().map(Value::to_string).collect();
        let positions = identities.iter().cloned().zip(0..).collect();
        let spellings = Spelling::of_axis(&values);
        Rc::new(Self { name: name.to_owned(), values, written, spellings, identities, positions })
    }

    pub fn coordinate(&self, position: usize) -> Coordinate {
        Coordinate { name: self.name.clone(), value: self.values[position].clone() }
    }

    /// `<axis>=<value>/`.
    pub fn folder(&self, position: usize) -> String {
        format!("{}={}/", self.name, self.spellings[position].folder)
    }

    /// Where the value at `position` of `other` lies on this axis.
    pub fn position_of(&self, other: &Self, position: usize) -> Option<usize> {
        self.positions.get(&other.identities[position]).copied()
    }

    /// The memory that one use of the value at `position` takes.
    pub fn weight(&self, position: usize) -> usize {
        self.name.len() + self.identities[position].len() + weight(&self.values[position])
    }
}

/// A stage's axes. Its cells are their product, with the last axis changing fastest.
#[derive(Clone, Default)]
pub(super) struct Matrix(pub Vec<Rc<Axis>>);

impl Matrix {
    /// The matrix of `stage`, given each link to another stage and that stage's matrix.
    pub fn of(
        stage: &Stage,
        sources: &[(&Link, &Matrix)],
        scope: Scope,
        has_run: bool,
        ledger: &mut Ledger,
    ) -> Option<Self> {
        let before = ledger.findings.count();
        let mut matrix = Self::default();
        for (link, source) in sources {
            if let Some(Over::Named(names)) = &link.gather {
                for (name, place) in names.iter().filter(|(name, _)| source.axis(name).is_none()) {
                    let known = source.0.iter().map(|axis| axis.name.as_str());
                    let hint = ledger.findings.suggest(name, known, "axes");
                    ledger.findings.add(
                        place,
                        format!("stage `{}` has no axis `{name}`", link.source),
                        hint,
                    );
                }
            }
            for axis in source.0.iter().filter(|axis| !gathers_over(link, axis)) {
                let may_drop = has_run || stage.matrix.contains_key(&axis.name);
                matrix.join(axis, link, may_drop, ledger)?;
                matrix.within_limit(stage, ledger)?;
            }
        }
        for (name, values) in &stage.matrix {
            let place = stage.place.join("matrix").join(name);
            let written = &scope.written["stages"][&stage.name]["matrix"][name];
            if let Some(axis) = own_axis(name, [values, written], &place, scope, ledger) {
                matrix.narrow(axis, &place, ledger);
                matrix.within_limit(stage, ledger)?;
            }
        }
        (ledger.findings.count() == before && !ledger.allowance.is_spent()).then_some(matrix)
    }

    fn within_limit(&self, stage: &Stage, ledger: &mut Ledger) -> Option<()> {
        if self.0.len() > AXES {
            let message = format!("stage `{}` has more axes than the limit of {AXES}", stage.name);
            ledger.findings.add(&stage.place.key(), message, None);
        }
        (self.0.len() <= AXES).then_some(())
    }

    /// The axis called `name`, and its place among the axes.
    pub fn axis(&self, name: &str) -> Option<(usize, &Rc<Axis>)> {
        self.0.iter().enumerate().find(|(_, axis)| axis.name == name)
    }

    /// Inherits an axis. Two sources that have it must have the same values, unless `may_drop`
    /// allows that only the shared ones remain.
    fn join(
        &mut self,
        axis: &Rc<Axis>,
        link: &Link,
        may_drop: bool,
        ledger: &mut Ledger,
    ) -> Option<()> {
        let place = &link.place;
        let Some((index, present)) = self.axis(&axis.name) else {
            self.0.push(axis.clone());
            return Some(());
        };
        if Rc::ptr_eq(present, axis) {
            return Some(());
        }
        let all = 0..present.values.len();
        ledger.spend(all.clone().map(|at| 4 * present.weight(at)).sum(), place).then_some(())?;
        let (shared, lost): (Vec<_>, Vec<_>) =
            all.partition(|at| axis.position_of(present, *at).is_some());
        if shared.is_empty() {
            let message = format!("the stages read here share no value of axis `{}`", axis.name);
            ledger.findings.add(
                place,
                message,
                "axes of one name are joined; rename one of them".to_owned(),
            );
            return None;
        }
        let pick = |from: &[Value]| Vec::from_iter(shared.iter().map(|at| from[*at].clone()));
        if !may_drop && (!lost.is_empty() || axis.values.len() > shared.len()) {
            let added = (0..axis.values.len()).find(|at| present.position_of(axis, *at).is_none());
            let (has, value, others) = match added {
                Some(at) => ("has", &axis.values[at], "lacks"),
                None => ("lacks", &present.values[lost[0]], "has"),
            };
            let (name, source) = (&axis.name, &link.source);
            let message = format!(
                "axis `{name}` of `{source}` {has} the value {value}, which another stage read here {others}"
            );
            let hint = format!(
                "give both the same values, or pick the shared ones with `matrix: {{ {name}: {} }}`",
                Value::from(pick(&present.values))
            );
            ledger.findings.add(place, message, hint);
            return None;
        }
        self.0[index] = Axis::new(&axis.name, pick(&present.values), pick(&present.written));
        Some(())
    }

    /// Adds an axis of the stage's own. Where it is inherited too, it picks some of those values.
    fn narrow(&mut self, axis: Rc<Axis>, place: &Place, ledger: &mut Ledger) {
        let Some((index, inherited)) = self.axis(&axis.name) else { return self.0.push(axis) };
        for at in (0..axis.values.len()).filter(|at| inherited.position_of(&axis, *at).is_none()) {
            let message =
                format!("axis `{}` is inherited, and has no value {}", axis.name, axis.values[at]);
            let hint =
                "add the value where the axis is first declared, or rename this axis".to_owned();
            ledger.findings.add(&place.join(at), message, hint);
        }
        self.0[index] = axis;
    }

    /// The number of cells, or as near as a `usize` gets.
    pub fn size(&self) -> usize {
        self.0.iter().fold(1, |size, axis| size.saturating_mul(axis.values.len()))
    }

    /// The position on each axis of the cell with the given number.
    pub fn positions(&self, mut number: usize) -> Vec<usize> {
        let mut positions = vec![0; self.0.len()];
        for (position, axis) in positions.iter_mut().zip(&self.0).rev() {
            *position = number % axis.values.len();
            number /= axis.values.len();
        }
        positions
    }

    pub fn cell(&self, positions: &[usize]) -> Cell {
        self.0.iter().zip(positions).map(|(axis, at)| axis.coordinate(*at)).collect()
    }

    /// The values of [`Matrix::cell`] as they were written.
    pub fn written(&self, positions: &[usize]) -> Vec<&Value> {
        self.0.iter().zip(positions).map(|(axis, at)| &axis.written[*at]).collect()
    }

    pub fn weight(&self, positions: &[usize]) -> usize {
        VALUE_WEIGHT
            + self.0.iter().zip(positions).map(|(axis, at)| axis.weight(*at)).sum::<usize>()
    }

    /// `<axis>=<value>/` for each axis.
    pub fn folder(&self, positions: &[usize]) -> String {
        self.0.iter().zip(positions).map(|(axis, at)| axis.folder(*at)).collect()
    }

    pub fn node_name(&self, stage: &str, positions: &[usize]) -> String {
        let spell =
            |(axis, at): (&Rc<Axis>, &usize)| format!("{}={}", axis.name, axis.spellings[*at].name);
        let axes: Vec<String> = self.0.iter().zip(positions).map(spell).collect();
        if axes.is_empty() { stage.to_owned() } else { format!("{stage}[{}]", axes.join(",")) }
    }

    /// The axes that `link` gathers over.
    pub fn gathered(&self, link: &Link) -> Self {
        Self(self.0.iter().filter(|axis| gathers_over(link, axis)).cloned().collect())
    }
}

fn gathers_over(link: &Link, axis: &Axis) -> bool {
    match &link.gather {
        None => false,
        Some(Over::All) => true,
        Some(Over::Named(names)) => names.iter().any(|(name, _)| *name == axis.name),
    }
}

fn own_axis(
    name: &str,
    [values, written]: [&Value; 2],
    place: &Place,
    scope: Scope,
    ledger: &mut Ledger,
) -> Option<Rc<Axis>> {
    fields::name(name, "axis", place, &mut ledger.findings).then_some(())?;
    let values = match sorted(scope.fill(values, place, ledger)?) {
        Value::Array(values) if !values.is_empty() && values.len() <= NODES => values,
        Value::Array(_) => {
            ledger.findings.add(
                place,
                format!("axis `{name}` must have from 1 to {NODES} values"),
                None,
            );
            return None;
        }
        other => return fields::mismatch(&other, "a list of values", place, &mut ledger.findings),
    };
    ledger.spend(4 * values.iter().map(weight).sum::<usize>(), place).then_some(())?;
    let written = scope.follow(written);
    let written = (0..values.len()).map(|at| scope.follow(&written[at]).clone()).collect();
    let axis = Axis::new(name, values, written);
    for at in (0..axis.values.len()).filter(|at| axis.position_of(&axis, *at) != Some(*at)) {
        let message = format!("axis `{name}` has the value {} twice", axis.values[at]);
        let hint = match axis.values[at].is_f64() {
            true => "keep one of them, or put quotes around versions such as \"3.10\"",
            false => "keep one of them",
        };
        ledger.findings.add(&place.join(at), message, hint.to_owned());
    }
    Some(axis)
}
