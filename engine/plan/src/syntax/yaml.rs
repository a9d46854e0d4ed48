//! From a plan file's bytes to plain values.

use std::collections::VecDeque;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

use super::limits::{ALIASED_WEIGHT, MAPPING_WEIGHT, NESTING, PLAN_BYTES, VALUE_WEIGHT, VALUES};
use super::outline::{Outline, nesting_message};
use super::place::{Place, Spot};
use super::problems::{Findings, Problem};

/// The text of a plan saved as UTF-8, or as UTF-16 with a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    if bytes.len() > PLAN_BYTES {
        let message = format!("the plan is larger than the limit of {} MiB", PLAN_BYTES >> 20);
        let hint = "a matrix says in one stage what many stages repeat";
        return Err(Problem::new(message, Some(hint.to_owned()), None));
    }
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        let message = "the plan holds NUL bytes, as UTF-16 without a byte order mark does";
        let mut problem = Problem::new(message.into(), Some("save it as UTF-8".into()), None);
        problem.is_by_newer_rule = true;
        return Err(problem);
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if malformed {
        let line = text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0) + 1;
        let message = format!("line {line} of the plan is not valid {}", encoding.name());
        let hint = "save the file as UTF-8, and not in a code page such as Windows-1252 or ANSI";
        return Err(Problem::new(message, Some(hint.to_owned()), None));
    }
    // A file that was marked twice, or joined from two, has more marks than the decoder takes off.
    Ok(text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n"))
}

/// The document as values. Faults that leave the rest readable go to `findings`.
pub fn parse(text: &str, findings: &mut Findings) -> Result<Value, Problem> {
    Reader::new(findings).read(text)
}

/// The document as [`parse`] gives it, and again with each number as the text that spells it.
pub(crate) fn parse_twice(text: &str, findings: &mut Findings) -> Result<(Value, Value), Problem> {
    let mut reader = Reader::new(findings);
    let document = reader.read(text)?;
    let (numbers, mut repeated) = (reader.numbers.into(), Findings::default());
    Ok((document, Reader { as_text: numbers, ..Reader::new(&mut repeated) }.read(text)?))
}

fn refusal(text: &str, error: &serde_yaml::Error) -> Problem {
    let spot = error.location().map(|at| Spot::at(at.line(), at.column()));
    let line = spot.and_then(|spot| text.lines().nth(spot.line.saturating_sub(1)));
    let message = error.to_string();
    if let Some(limit) = message.find("the plan is ") {
        let message = message[limit..].split(" at line ").next().unwrap_or_default();
        return Problem::new(message.to_owned(), None, spot);
    }
    if message.contains("repetition limit") {
        return Problem::new(aliases_message(), None, spot);
    }
    if message.contains("control characters")
        && let Some(problem) = control_character(text)
    {
        return problem;
    }
    let hint = syntax_hint(line.unwrap_or_default()).map(str::to_owned);
    Problem::new(format!("the plan is not valid YAML: {message}"), hint, spot)
}

/// libyaml neither names nor places one.
fn control_character(text: &str) -> Option<Problem> {
    let is_refused = |c: &char| c.is_control() && !['\t', '\u{85}'].contains(c);
    text.lines().zip(1..).find_map(|(line, number)| {
        let (found, column) = line.chars().zip(1..).find(|(c, _)| is_refused(c))?;
        let message = format!("the plan holds the control character U+{:04X}", u32::from(found));
        let hint = "remove it, and save the file as UTF-8".to_owned();
        Some(Problem::new(message, Some(hint), Some(Spot::at(number, column))))
    })
}

fn syntax_hint(line: &str) -> Option<&'static str> {
    if line.trim_start_matches(' ').starts_with('\t') {
        Some("YAML indents with spaces; replace the tabs")
    } else if line.starts_with("```") {
        Some("remove the Markdown fence around the plan")
    } else if line.contains("${") {
        Some("inside { } or [ ], put quotes around a value that holds ${name}")
    } else if line.trim_start().starts_with("run:") {
        Some("write `run: |` and put the command, indented, on the next line")
    } else {
        None
    }
}

fn aliases_message() -> String {
    format!(
        "the plan is larger than the limit of {} MiB once its aliases are expanded",
        ALIASED_WEIGHT >> 20
    )
}

/// The value of `--set NAME=TEXT`: typed as YAML types it, or else the text itself. It is given
/// twice, as by [`parse_twice`].
pub(crate) fn parse_value(text: &str) -> (Value, Value) {
    let mut findings = Findings::default();
    let is_typed = |(value, _): &(Value, Value)| match value {
        _ if text.starts_with(['[', '{', '"', '\'']) => true,
        Value::Number(_) | Value::Bool(_) => !text.contains(' '),
        Value::Null => matches!(text, "null" | "~"),
        _ => false,
    };
    let parsed = parse_twice(text, &mut findings).ok().filter(|_| findings.count() == 0);
    parsed.filter(is_typed).unwrap_or_else(|| (text.into(), text.into()))
}

struct Reader<'a> {
    findings: &'a mut Findings,
    place: Place,
    weight: usize,
    /// How many values have been begun.
    count: usize,
    /// The count at each number.
    numbers: Vec<usize>,
    /// The counts at which to read a value as text.
    as_text: VecDeque<usize>,
}

impl<'a> Reader<'a> {
    fn new(findings: &'a mut Findings) -> Self {
        let (numbers, as_text) = Default::default();
        Self { findings, place: Place::default(), weight: 0, count: 0, numbers, as_text }
    }

    fn read(&mut self, text: &str) -> Result<Value, Problem> {
        // libyaml takes time in proportion to length times depth of brackets, and holds every value,
        // before any limit of ours applies. Where that could be much, the outline, which stops at
        // the limits, goes first.
        let brackets = text.bytes().filter(|byte| matches!(byte, b'[' | b'{')).count();
        if (brackets.saturating_mul(text.len()) > 1 << 30 || text.len() > VALUES)
            && let Some((message, spot)) = Outline::of(text).stopped
        {
            return Err(Problem::new(message, None, Some(spot)));
        }
        let document = self.deserialize(serde_yaml::Deserializer::from_str(text));
        document.map_err(|error| refusal(text, &error))
    }

    fn inside<T>(&mut self, step: String, read: impl FnOnce(&mut Self) -> T) -> T {
        self.place.steps.push(step);
        let result = read(self);
        self.place.steps.pop();
        result
    }

    fn refuse<E>(&mut self, message: String, hint: &str) -> Result<Value, E> {
        self.findings.add(&self.place, message, hint.to_owned());
        Ok(Value::Null)
    }

    fn too_large<E>(&mut self, number: impl fmt::Display) -> Result<Value, E> {
        self.refuse(
            format!("{number} does not fit in 64 bits"),
            "put quotes around it to keep it as text",
        )
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.weight += VALUE_WEIGHT;
        self.count += 1;
        let count = self.count;
        if self.as_text.front() == Some(&count) {
            self.as_text.pop_front();
            return String::deserialize(deserializer).map(Value::String);
        }
        let value = deserializer.deserialize_any(&mut *self)?;
        if value.is_number() {
            self.numbers.push(count);
        }
        Ok(value)
    }
}

impl<'de> Visitor<'de> for &mut Reader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value without a `!tag`")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i128<E>(self, value: i128) -> Result<Value, E> {
        self.too_large(value)
    }

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        self.too_large(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        match Number::from_f64(value) {
            Some(number) => Ok(Value::Number(number)),
            None => self.refuse(
                format!("{value} is not a finite number"),
                "put quotes around it to keep it as text",
            ),
        }
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        self.weight += value.len();
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        loop {
            within_limits(self)?;
            match self.inside(items.len().to_string(), |reader| access.next_element_seed(reader))? {
                Some(item) => items.push(item),
                None => break,
            }
        }
        items.shrink_to_fit();
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        self.weight += MAPPING_WEIGHT;
        loop {
            within_limits(self)?;
            let Some(key) = access.next_key::<String>()? else { break };
            self.weight += key.len();
            let value = self.inside(key.clone(), |reader| access.next_value_seed(reader))?;
            if map.contains_key(&key) {
                let place = self.place.join(&key).key();
                self.findings.add(
                    &place,
                    format!("`{key}` is given twice"),
                    "keep one of them".to_owned(),
                );
            }
            map.insert(key, value);
        }
        // `<<: *defaults` left YAML in 1.2, but it is what people use anchors for.
        let merged = match map.shift_remove("<<") {
            None => Vec::new(),
            Some(Value::Array(several)) => several,
            Some(one) => vec![one],
        };
        for source in merged {
            let Value::Object(source) = source else {
                return self.refuse("`<<` merges mappings only".to_owned(), "write `<<: *anchor`");
            };
            for (key, value) in source {
                map.entry(key).or_insert(value);
            }
        }
        Ok(Value::Object(map))
    }
}

fn within_limits<E: de::Error>(reader: &Reader) -> Result<(), E> {
    if reader.place.steps.len() >= NESTING {
        Err(E::custom(nesting_message()))
    } else if reader.weight > ALIASED_WEIGHT {
        Err(E::custom(aliases_message()))
    } else {
        Ok(())
    }
}
