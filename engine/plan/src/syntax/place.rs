//! Places in a YAML file: by the keys that lead there, and by line and column.

/// A key or a value of the plan, by the keys and list indices that lead to it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub steps: Vec<String>,
    pub at_key: bool,
}

impl Place {
    pub fn join(&self, step: impl ToString) -> Self {
        let steps = self.steps.iter().cloned().chain([step.to_string()]).collect();
        Self { steps, at_key: false }
    }

    pub fn key(&self) -> Self {
        Self { steps: self.steps.clone(), at_key: true }
    }
}

/// A stretch of one line; `line` and `column` count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub line: usize,
    pub column: usize,
    pub width: usize,
}

impl Spot {
    pub fn at(line: usize, column: usize) -> Self {
        Self { line, column, width: 1 }
    }
}
