//! Reading values of an expected shape, with a located problem for any other.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Map, Value};

use super::place::Place;
use super::problems::Findings;

/// Notes that the value at `place` is not `wanted`.
pub fn mismatch<T>(
    value: &Value,
    wanted: &str,
    place: &Place,
    findings: &mut Findings,
) -> Option<T> {
    let found = match value {
        Value::Null => "nothing".to_owned(),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a mapping".to_owned(),
        scalar => scalar.to_string(),
    };
    let is_index = |step: &&String| step.parse::<usize>().is_ok();
    let message = match (place.steps.iter().rfind(|step| !is_index(step)), place.steps.last()) {
        (Some(name), Some(last)) if is_index(&last) => {
            format!("an entry of `{name}` must be {wanted}, not {found}")
        }
        (Some(name), _) => format!("`{name}` must be {wanted}, not {found}"),
        (None, _) => format!("a plan must be {wanted}, not {found}"),
    };
    findings.add(place, message, None);
    None
}

/// A mapping; a key with nothing after it counts as an empty one.
pub fn mapping(value: Value, place: &Place, findings: &mut Findings) -> Map<String, Value> {
    match value {
        Value::Object(map) => map,
        Value::Null => Map::new(),
        other => mismatch(&other, "a mapping", place, findings).unwrap_or_default(),
    }
}

pub fn text(value: Value, place: &Place, findings: &mut Findings) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        other => mismatch(&other, "text", place, findings),
    }
}

/// A list of texts, or one text alone.
pub fn texts(value: Value, place: &Place, findings: &mut Findings) -> Vec<(String, Place)> {
    match value {
        Value::Null => Vec::new(),
        Value::String(one) => vec![(one, place.clone())],
        Value::Array(items) => {
            let read = |(index, item)| {
                let place = place.join(index);
                Some((text(item, &place, findings)?, place))
            };
            items.into_iter().enumerate().filter_map(read).collect()
        }
        other => mismatch(&other, "a list", place, findings).unwrap_or_default(),
    }
}

pub fn count(
    value: &Value,
    range: [u64; 2],
    place: &Place,
    findings: &mut Findings,
) -> Option<usize> {
    let [least, most] = range;
    let count =
        value.as_u64().filter(|count| (least..=most).contains(count)).map(|count| count as usize);
    count.or_else(|| {
        mismatch(value, &format!("a whole number from {least} to {most}"), place, findings)
    })
}

pub fn duration(value: &Value, place: &Place, findings: &mut Findings) -> Option<Duration> {
    let duration = parse_duration(&arbiter_artifacts::plain_text(value));
    duration.or_else(|| mismatch(value, "a time such as 90s, 15m or 2h", place, findings))
}

/// Seconds, or a number followed by `ms`, `s`, `m`, `h` or `d`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let units = [("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86_400.0), ("", 1.0)];
    let (number, unit) =
        units.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))?;
    Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * unit).ok()
}

/// Notes every key of `map` that is not `known`.
pub fn known_keys(
    map: &Map<String, Value>,
    known: &[&str],
    place: &Place,
    findings: &mut Findings,
) {
    for key in map.keys().filter(|key| !known.contains(&key.as_str())) {
        let hint = findings.suggest(key, known.iter().copied(), "keys allowed here");
        findings.add(&place.join(key).key(), format!("unknown key `{key}`"), hint);
    }
}

/// Checks the name of a stage, a param, an axis or an input, which is called `what`. Such names
/// become file names, so they are portable ones. Only an input's may hold dots.
pub fn name(name: &str, what: &str, place: &Place, findings: &mut Findings) -> bool {
    let dots = what == "input" && !name.ends_with('.');
    let inner = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-' || (dots && c == '.');
    let valid =
        name.len() <= 100 && name.chars().all(inner) && name.starts_with(|c| c != '-' && c != '.');
    if !valid {
        let hint = "use up to 100 ASCII letters, digits, `_` and `-`, not starting with `-`";
        findings.add(&place.key(), format!("`{name}` is not a valid {what} name"), hint.to_owned());
    }
    valid
}

/// Notes paths that could not lie side by side: equal but for letter case, or one inside another.
pub fn apart<'a>(paths: impl IntoIterator<Item = (&'a str, Place)>, findings: &mut Findings) {
    let mut seen = BTreeMap::new();
    for (path, place) in paths {
        if let Some((other, _)) = seen.insert(path.to_lowercase(), (path, place.clone())) {
            let message = match other == path {
                true => format!("`{path}` is given twice"),
                false => format!("`{path}` and `{other}` are one name on some file systems"),
            };
            findings.add(&place.key(), message, "rename one of them".to_owned());
        }
    }
    for (folded, (path, place)) in &seen {
        let mut folders = folded.match_indices('/').filter_map(|(end, _)| seen.get(&folded[..end]));
        if let Some((outer, _)) = folders.next() {
            findings.add(
                &place.key(),
                format!("`{path}` lies inside `{outer}`"),
                "keep one of them".to_owned(),
            );
        }
    }
}
