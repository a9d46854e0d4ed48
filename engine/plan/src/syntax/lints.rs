//! Slips that are hard to see in a plan: no-break spaces from a web page, curly quotes from a word
//! processor, and decimal commas.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::place::{Place, Spot};

const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];
const CURLY_QUOTES: [char; 5] = ['“', '”', '„', '‘', '’'];
pub(crate) const DECIMAL_POINT: &str =
    "write a number with a decimal point and no comma, as in 1234.5";

/// The name of the first character in `text` that only looks like a space or a quote.
pub fn lookalike(text: &str) -> Option<&'static str> {
    // This one is mostly an apostrophe.
    text.chars().filter(|c| *c != '’').find_map(|c| {
        let space = NO_BREAK_SPACES.contains(&c).then_some("a no-break space");
        space.or(CURLY_QUOTES.contains(&c).then_some("a curly quote"))
    })
}

/// Is told a slip's place, what is wrong, and the cure.
type Tell<'a> = &'a mut dyn FnMut(&Place, String, Option<String>);

/// Tells of the slips that leave a plan valid and change its meaning. They are taken out of `value`,
/// so that nothing else is reported for them.
pub(crate) fn refuse(value: &mut Value, text: &str, place: &mut Place, tell: Tell) {
    let entries: Vec<(String, &mut Value)> = match value {
        Value::Array(items) => (0_usize..).map(|index| index.to_string()).zip(items).collect(),
        Value::Object(map) => {
            refuse_keys(map, text, place, tell);
            map.iter_mut().map(|(key, item)| (key.clone(), item)).collect()
        }
        _ => return,
    };
    for (step, item) in entries {
        place.steps.push(step);
        refuse(item, text, place, tell);
        place.steps.pop();
    }
}

/// YAML reads `{ rate: 0,5 }` as `rate: 0`, and a key `5` without a value.
fn refuse_keys(map: &mut Map<String, Value>, text: &str, place: &Place, tell: Tell) {
    let mut last_number: Option<(String, String)> = None;
    map.retain(|key, value| {
        let is_fraction = value.is_null() && key.starts_with(|c: char| c.is_ascii_digit());
        if let Some((name, whole)) = last_number.take().filter(|_| is_fraction)
            && text.contains(&format!("{whole},{key}"))
        {
            let message =
                format!("the comma in `{whole},{key}` ends `{name}`, which is then {whole}");
            tell(&place.join(name), message, Some(DECIMAL_POINT.to_owned()));
            return false;
        }
        if key.starts_with(NO_BREAK_SPACES) || key.ends_with(NO_BREAK_SPACES) {
            let message = format!("the key `{}` has a space in its name", key.trim());
            tell(&place.join(key).key(), message, None);
            return false;
        }
        last_number = value.is_number().then(|| (key.clone(), value.to_string()));
        true
    });
}

/// Advice for a problem on `line` that a decimal comma may have caused.
pub(super) fn comma_hint(message: &str, line: Option<&str>, has_hint: bool) -> Option<String> {
    // In a list, `[0,1, 0,2]` is four whole numbers.
    let is_split = message.ends_with(" twice")
        && line.is_some_and(|line| joins_digits(line, ",") && joins_digits(line, ", "));
    (is_split || !has_hint && quotes_decimal_comma(message)).then(|| DECIMAL_POINT.to_owned())
}

/// The characters in `text` that may have caused problems on the `faulty` lines: where each is,
/// what, and the cure.
pub(super) fn causes(text: &str, faulty: &BTreeSet<usize>) -> Vec<(Spot, String, String)> {
    let first = |characters: &[char], is_slip: &dyn Fn(usize, &str) -> bool| {
        text.lines().zip(1..).find_map(|(line, number)| {
            let (before, _) = line.split_once(characters)?;
            is_slip(number, before).then(|| Spot::at(number, before.chars().count() + 1))
        })
    };
    // One that stands for indentation can make the fault show on another line.
    let space = first(&NO_BREAK_SPACES, &|number, before| {
        faulty.contains(&number) || before.trim().is_empty() || before.ends_with([':', '-'])
    });
    let quote = first(&CURLY_QUOTES, &|number, before| {
        let before = before.trim_end();
        faulty.contains(&number)
            && (before.is_empty() || before.ends_with([':', '-', ',', '[', '{']))
    });
    let cause = |spot: Option<Spot>, what: &str, plain: &str| {
        let message = format!("this is {what}, which YAML takes for a letter");
        Some((spot?, message, format!("replace each with {plain}")))
    };
    let space = cause(space, "a no-break space", "a space");
    space.into_iter().chain(cause(quote, "a curly quote", "\"")).collect()
}

fn joins_digits(line: &str, separator: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    line.match_indices(separator).any(|(at, _)| {
        line[..at].ends_with(is_digit) && line[at + separator.len()..].starts_with(is_digit)
    })
}

/// Whether a message shows a value such as `"0,5"` or `"1,5h"`.
fn quotes_decimal_comma(message: &str) -> bool {
    let value = message.split('"').nth(1).unwrap_or_default();
    value.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit())
        && value.matches(',').count() == 1
        && joins_digits(value, ",")
}
