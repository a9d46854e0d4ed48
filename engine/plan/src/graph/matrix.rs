//! A stage's axes: those it inherits from what it reads, joined with its own.

use std::collections::BTreeMap;
use std::rc::Rc;

use arbiter_artifacts::{Cell, Coordinate, Params, Spelling, sorted};
use serde_json::Value;

use crate::syntax::limits::{AXES, NODES, VALUE_WEIGHT, weight};
use crate::syntax::place::Place;
use crate::syntax::scope::{Ledger, Scope};
use crate::syntax::{Link, Over, Stage, fields};

pub(super) struct Axis {
    pub name: String,
    pub values: Vec<Value>,
    pub spellings: Vec<Spelling>,
    /// Each value's JSON, which tells `1` from `1.0` as a key does.
    identities: Vec<String>,
    positions: BTreeMap<String, usize>,
}

impl Axis {
    fn new(name: &str, values: Vec<Value>) -> Rc<Self> {
        let identities: Vec<String> = values.iter().map(Value::to_string).collect();
        let positions = identities.iter().cloned().zip(0..).collect();
        let spellings = Spelling::of_axis(&values);
        Rc::new(Self { name: name.to_owned(), values, spellings, identities, positions })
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
        params: &Params,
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
                matrix.join(axis, &link.place, ledger)?;
                matrix.within_limit(stage, ledger)?;
            }
        }
        for (name, values) in &stage.matrix {
            let place = stage.place.join("matrix").join(name);
            if let Some(axis) = own_axis(name, values, &place, params, ledger) {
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

    /// Inherits an axis. Where two sources have it, the values that both have remain.
    fn join(&mut self, axis: &Rc<Axis>, place: &Place, ledger: &mut Ledger) -> Option<()> {
        let Some((index, present)) = self.axis(&axis.name) else {
            self.0.push(axis.clone());
            return Some(());
        };
        if Rc::ptr_eq(present, axis) {
            return Some(());
        }
        let all = 0..present.values.len();
        ledger.spend(all.clone().map(|at| 4 * present.weight(at)).sum(), place).then_some(())?;
        let shared = all.filter(|at| axis.position_of(present, *at).is_some());
        let shared: Vec<Value> = shared.map(|at| present.values[at].clone()).collect();
        if shared.is_empty() {
            let message = format!("the stages read here share no value of axis `{}`", axis.name);
            ledger.findings.add(
                place,
                message,
                "axes of one name are joined; rename one of them".to_owned(),
            );
            return None;
        }
        self.0[index] = Axis::new(&axis.name, shared);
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
    values: &Value,
    place: &Place,
    params: &Params,
    ledger: &mut Ledger,
) -> Option<Rc<Axis>> {
    fields::name(name, "axis", place, &mut ledger.findings).then_some(())?;
    let values = match sorted(Scope { params, axes: &[] }.fill(values, place, ledger)?) {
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
    let axis = Axis::new(name, values);
    for at in (0..axis.values.len()).filter(|at| axis.position_of(&axis, *at) != Some(*at)) {
        let message = format!("axis `{name}` has the value {} twice", axis.values[at]);
        ledger.findings.add(&place.join(at), message, "keep one of them".to_owned());
    }
    Some(axis)
}
