//! The numbers that a script's function returns, call after call.

use arbiter_tables::quoted;
use rhai::Dynamic;

use crate::names::built_in;
use crate::spelling::listed;
use crate::stacked::room_for;

const NAME_LIMIT: usize = 100;

/// A column for each name, with a number for each call.
#[derive(Default)]
pub(super) struct Results {
    pub names: Vec<String>,
    pub columns: Vec<Vec<f64>>,
}

/// Names are ASCII, so that none merely looks like a built-in one.
fn demand_own(name: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.@".contains(c);
    if name.len() > 100 || !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_plain) {
        let name = quoted(name);
        return Err(format!("{name} is not a name of up to 100 ASCII letters, digits and `_-.@`"));
    }
    match built_in(name) {
        Some(known) => Err(format!(
            "`{name}` could be taken for the built-in metric `{known}`; name it `my_{name}`, say"
        )),
        None => Ok(()),
    }
}

impl Results {
    /// Adds what one of `calls` calls returned. The first decides the names.
    pub fn add(&mut self, returned: &Dynamic, calls: usize, is_finite: bool) -> Result<(), String> {
        let Some(map) =
            returned.as_map_ref().ok().filter(|it| (1..=NAME_LIMIT).contains(&it.len()))
        else {
            return Err("it must return a map of 1 to 100 numbers, as `#{ error: 0.5 }`".to_owned());
        };
        let names = || map.keys().map(|name| name.as_str());
        if self.names.is_empty() {
            names().try_for_each(demand_own)?;
            self.names = names().map(str::to_owned).collect();
            self.columns = room_for(map.len(), calls).map_err(|error| error.to_string())?;
        } else if !names().eq(&self.names) {
            let (these, first) = (Vec::from_iter(names().map(str::to_owned)), listed(&self.names));
            return Err(format!(
                "it returns {}, but first returned {first}; return the same names every time",
                listed(&these)
            ));
        }
        for ((name, value), column) in map.iter().zip(&mut self.columns) {
            let number = value.as_float().or_else(|_| value.as_int().map(|whole| whole as f64));
            match number.or_else(|_| value.as_bool().map(f64::from)) {
                Ok(number) if number.is_finite() || !is_finite => column.push(number),
                Ok(number) => return Err(format!("it returns {number} for `{name}`")),
                Err(kind) => return Err(format!("it returns {kind} for `{name}`, not a number")),
            }
        }
        Ok(())
    }
}
