//! Conditions on runs, and the order of their values.

use std::cmp::Ordering;

use crate::EngineError;

/// What a run has under one key.
#[derive(Clone, Debug)]
pub(super) enum Field {
    Number(f64),
    Text(String),
}

impl Field {
    /// Numbers come before text.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(one), Self::Number(other)) => one.total_cmp(other),
            (Self::Text(one), Self::Text(other)) => one.cmp(other),
            (Self::Number(_), Self::Text(_)) => Ordering::Less,
            (Self::Text(_), Self::Number(_)) => Ordering::Greater,
        }
    }
}

/// Longer ones first, since they start with the others.
const OPERATORS: [&str; 8] = ["!=", "<=", ">=", "==", "=", "<", ">", "~"];

/// A condition such as `lr>=0.1`.
pub(super) struct Filter<'a> {
    pub key: &'a str,
    operator: &'static str,
    value: &'a str,
}

impl<'a> Filter<'a> {
    pub fn parse(text: &'a str) -> Result<Self, EngineError> {
        let mut in_brackets = false;
        for (at, character) in text.char_indices() {
            in_brackets = character == '[' || in_brackets && character != ']';
            let operator = OPERATORS.into_iter().find(|it| text[at..].starts_with(it));
            if let Some(operator) = operator.filter(|_| !in_brackets && at > 0) {
                let (key, value) = (text[..at].trim(), text[at + operator.len()..].trim());
                return Ok(Self { key, operator, value });
            }
        }
        let hint = "write KEY=VALUE, or use !=, <, <=, >, >= or ~, in quotes: --where 'lr>0.1'";
        Err(EngineError::call(format!("`{text}` is no condition"), hint.to_owned()))
    }

    /// Whether a run with these values under the key meets it. One with none meets nothing.
    pub fn accepts(&self, fields: &[Field]) -> Result<bool, EngineError> {
        let mut any = false;
        for field in fields {
            let order = match field {
                Field::Text(text) if self.operator == "~" => {
                    any |= text.contains(self.value);
                    continue;
                }
                Field::Text(text) => Some(text.as_str().cmp(self.value)),
                Field::Number(_) if self.value == "null" => None,
                Field::Number(number) => number.partial_cmp(&self.number()?),
            };
            // `null` is neither more nor less than a number.
            let is_comparable = matches!(field, Field::Number(_)) || self.number().is_err();
            any |= order.is_some_and(|order| match self.operator {
                "<" => is_comparable && order.is_lt(),
                "<=" => is_comparable && order.is_le(),
                ">" => is_comparable && order.is_gt(),
                ">=" => is_comparable && order.is_ge(),
                _ => order.is_eq(),
            });
        }
        Ok(!fields.is_empty() && any != (self.operator == "!="))
    }

    fn number(&self) -> Result<f64, EngineError> {
        self.value.parse().map_err(|_| {
            let message = format!("`{}` is a number, and `{}` is not", self.key, self.value);
            EngineError::call(message, "write a number as in 0.5 or 1e-3".to_owned())
        })
    }
}
