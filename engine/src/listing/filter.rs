//! Conditions on runs, and the order of their values.

use std::cmp::Ordering;

use crate::EngineError;

/// What a run has under one key.
#[derive(Clone, Debug)]
pub(super) enum Field {
    Number(f64),
    Text(String),
    /// As in `2026-03-01T09:30:00Z`.
    Time(String),
}

impl Field {
    /// Numbers come before text.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(one), Self::Number(other)) => one.total_cmp(other),
            (Self::Text(one) | Self::Time(one), Self::Text(other) | Self::Time(other)) => {
                one.cmp(other)
            }
            (Self::Number(_), _) => Ordering::Less,
            (_, Self::Number(_)) => Ordering::Greater,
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
                Field::Text(text) | Field::Time(text) if self.operator == "~" => {
                    any |= text.contains(self.value);
                    continue;
                }
                Field::Text(text) => Some(text.as_str().cmp(self.value)),
                Field::Time(time) => Some(self.order_of_time(time)?),
                Field::Number(_) if self.value == "null" => None,
                Field::Number(number) => number.partial_cmp(&self.number()?),
            };
            // `null` is neither more nor less than a number.
            let is_comparable = !matches!(field, Field::Text(_)) || self.number().is_err();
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

    /// The value is a year, a month, a day or less. A time in it equals it, and is after its start.
    fn order_of_time(&self, time: &str) -> Result<Ordering, EngineError> {
        let period = self.value.replace(' ', "T");
        let shape = period.replace(|c: char| c.is_ascii_digit(), "0");
        let cuts_a_number = shape.len() < 4 || shape.len().is_multiple_of(3);
        if cuts_a_number || !"0000-00-00T00:00:00Z".starts_with(&shape) {
            let message = format!("`{}` is a time, and `{}` is not", self.key, self.value);
            let hint = "write a time in UTC as in 2026, 2026-03-01 or 2026-03-01T09:30";
            return Err(EngineError::call(message, hint.to_owned()));
        }
        let is_within = time.starts_with(&period) && self.operator != ">";
        Ok(if is_within { Ordering::Equal } else { time.cmp(&period) })
    }

    fn number(&self) -> Result<f64, EngineError> {
        self.value.parse().map_err(|_| {
            let message = format!("`{}` is a number, and `{}` is not", self.key, self.value);
            EngineError::call(message, "write a number as in 0.5 or 1e-3".to_owned())
        })
    }
}
