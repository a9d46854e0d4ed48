//! The objects of a JSON list or of JSON Lines, one at a time. Nested names are joined with dots.

use std::io::BufRead;

use arbiter_stage::StageError;
use serde_json::{Map, Value};

use super::names::{not_utf8, quoted};
use super::parts::{COLUMN_LIMIT, LINE_LIMIT};

pub(super) type Object = Map<String, Value>;

/// The most bytes in a name, with those of the objects around it.
const NAME_LIMIT: usize = 1000;

/// A parsed value cannot be infinite, so these texts stand for the two that are.
const INFINITIES: [(&str, f64); 2] =
    [("\0Infinity", f64::INFINITY), ("\0-Infinity", f64::NEG_INFINITY)];

const ROWS_HINT: &str = "write one object for each row, in a list or on a line of its own, as \
                         pandas does with `orient=\"records\"`";

/// A value that is a number, infinite ones included.
pub(crate) fn json_number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| Some(INFINITIES.iter().find(|(text, _)| value == text)?.1))
}

/// A value as a cell of text.
pub(super) fn json_text(value: &Value) -> String {
    match value {
        Value::String(text) if json_number(value).is_some() => text[1..].to_owned(),
        Value::String(text) => text.clone(),
        other => (other.to_string())
            .replace("\"\\u0000Infinity\"", "Infinity")
            .replace("\"\\u0000-Infinity\"", "-Infinity"),
    }
}

/// The UTF-16 unit of an escape at the start of `text`.
fn escaped_unit(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()
}

/// Copies the string at the start of `text`, and returns what follows it. Half of a surrogate pair
/// is no character, so its escape is kept as those six characters.
fn copy_string<'a>(text: &'a str, out: &mut String) -> &'a str {
    out.push('"');
    let mut rest = &text[1..];
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest.as_bytes()) {
        out.push_str(&rest[..at]);
        rest = &rest[at..];
        let length = match (escaped_unit(rest), rest.get(6..).and_then(escaped_unit)) {
            _ if rest.starts_with('"') => {
                out.push('"');
                return &rest[1..];
            }
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 12,
            (Some(0xd800..0xe000), _) => {
                out.push('\\');
                2
            }
            _ => rest.ceil_char_boundary(2),
        };
        out.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    out.push_str(rest);
    ""
}

/// Rewrites what Python's `json` writes and JSON parsers refuse or round: `NaN` becomes `null`,
/// and `Infinity` and a whole number past 64 bits become text. Also counts the names.
fn lenient(text: &str) -> (String, usize) {
    let (mut out, mut rest, mut names) = (String::with_capacity(text.len()), text, 0);
    let in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '+' | '.');
    while let Some(first) = rest.chars().next() {
        if first == '"' {
            rest = copy_string(rest, &mut out);
            continue;
        }
        let word = rest.find(|c| !in_word(c)).unwrap_or(rest.len());
        let token;
        (token, rest) = rest.split_at(word.max(first.len_utf8()));
        names += usize::from(first == ':');
        let unsigned = token.strip_prefix('-').unwrap_or(token);
        let is_long = unsigned.len() > 18 && unsigned.bytes().all(|byte| byte.is_ascii_digit());
        match unsigned {
            "NaN" => out.push_str("null"),
            "Infinity" => out.extend(["\"\\u0000", token, "\""]),
            _ if is_long && token.parse::<i64>().is_err() => out.extend(["\"", token, "\""]),
            _ => out.push_str(token),
        }
    }
    (out, names)
}

fn count_names(value: &Value) -> usize {
    match value {
        Value::Object(object) => object.len() + object.values().map(count_names).sum::<usize>(),
        Value::Array(items) => items.iter().map(count_names).sum(),
        _ => 0,
    }
}

fn parse(text: &str) -> Result<Object, String> {
    let (text, names) = lenient(text);
    let object: Object = serde_json::from_str(&text).map_err(|error| error.to_string())?;
    // The parser keeps the last of two values under one name, and says nothing.
    if object.len() + object.values().map(count_names).sum::<usize>() < names {
        return Err("a name occurs twice".to_owned());
    }
    Ok(object)
}

fn flatten(prefix: &str, object: Object, flat: &mut Object) -> Result<(), String> {
    for (name, value) in object {
        let name = if prefix.is_empty() { name } else { format!("{prefix}{name}") };
        match value {
            _ if name.len() > NAME_LIMIT => return Err("a name is longer than 1,000 bytes".into()),
            _ if flat.len() >= 10 * COLUMN_LIMIT => return Err("it has over 100,000 names".into()),
            Value::Object(inner) => flatten(&format!("{name}."), inner, flat)?,
            _ if flat.contains_key(&name) => return Err(format!("{} occurs twice", quoted(&name))),
            value => drop(flat.insert(name, value)),
        }
    }
    Ok(())
}

/// The values of one JSON object by their dotted names, or what is wrong with the text.
pub(crate) fn flat_object(text: &str) -> Result<Object, String> {
    let mut flat = Map::new();
    flatten("", parse(text)?, &mut flat).map(|()| flat)
}

/// Whether an object that is alone in its file more likely holds a table than is one row.
fn holds_table(object: &Object) -> bool {
    let is_nested = |value: &Value| value.is_object() || value.is_array();
    let holds_rows = |value: &Value| value.as_array().is_some_and(|it| it.iter().any(is_nested));
    object.values().all(is_nested) || object.values().any(holds_rows)
}

pub(super) struct Objects {
    text: Box<dyn BufRead + Send>,
    /// The text of the last object.
    pub bytes: Vec<u8>,
    /// The line that has been reached.
    pub line: u64,
    count: usize,
    in_list: bool,
}

impl Objects {
    pub fn new(text: Box<dyn BufRead + Send>) -> Result<Self, StageError> {
        let mut objects = Self { text, bytes: Vec::new(), line: 1, count: 0, in_list: false };
        objects.in_list = objects.skip(b'[')?;
        Ok(objects)
    }

    /// The next byte that is no space and not in a comment or the fence of a Markdown block.
    fn peek(&mut self) -> Result<Option<u8>, StageError> {
        loop {
            match *self.text.fill_buf()? {
                [b'#' | b'/' | b'`', ..] => {
                    self.text.skip_until(b'\n')?;
                    self.line += 1;
                }
                [byte, ..] if byte.is_ascii_whitespace() => {
                    self.line += u64::from(byte == b'\n');
                    self.text.consume(1);
                }
                ref rest => return Ok(rest.first().copied()),
            }
        }
    }

    fn skip(&mut self, byte: u8) -> Result<bool, StageError> {
        let is_next = self.peek()? == Some(byte);
        self.text.consume(is_next.into());
        Ok(is_next)
    }

    /// Takes the bytes up to the brace that closes the first one, or to where that cannot come.
    fn frame(&mut self) -> Result<(), StageError> {
        let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
        self.bytes.clear();
        while self.bytes.len() <= LINE_LIMIT {
            let buffered = self.text.fill_buf()?;
            let end = buffered.iter().position(|byte| {
                match byte {
                    b'\n' => self.line += 1,
                    b'"' if !escaped => in_string = !in_string,
                    b'{' if !in_string => depth += 1,
                    b'}' if !in_string => depth -= 1,
                    _ => {}
                }
                escaped = *byte == b'\\' && !escaped;
                depth == 0 || (in_string && *byte == b'\n')
            });
            let length = end.map_or(buffered.len(), |end| end + 1);
            self.bytes.extend_from_slice(&buffered[..length]);
            self.text.consume(length);
            if end.is_some() || length == 0 {
                break;
            }
        }
        Ok(())
    }

    pub fn read(&mut self) -> Result<Option<Object>, StageError> {
        if self.in_list && self.skip(b']')? {
            self.in_list = false;
        } else if self.in_list && self.count > 0 && !self.skip(b',')? {
            let message = format!("the JSON list is cut off or damaged after row {}", self.count);
            return Err(StageError::new(message));
        }
        let (next, line) = (self.peek()?, self.line);
        self.count += 1;
        let row = if self.in_list { format!("row {} on ", self.count) } else { String::new() };
        let fault = |cause: String| {
            let cause =
                cause.replace(" at line 1 column", " at column").replace("at line", "at its line");
            StageError::new(format!("{row}line {line} is not a JSON object: {cause}"))
                .with_hint(ROWS_HINT)
        };
        match next {
            None if !self.in_list => return Ok(None),
            None => return Err(fault("the file is cut off".to_owned())),
            Some(b'{') => self.frame()?,
            Some(_) => {
                let start = String::from_utf8_lossy(self.text.fill_buf()?);
                return Err(fault(format!("it is {}", quoted(start.lines().next().unwrap_or("")))));
            }
        }
        if self.bytes.len() > LINE_LIMIT {
            return Err(fault("it does not end within the limit of 16 MiB".to_owned()));
        }
        let text = std::str::from_utf8(&self.bytes).map_err(|_| not_utf8(line, &self.bytes))?;
        let object = parse(text).map_err(fault)?;
        if self.count == 1 && !self.in_list && holds_table(&object) && self.peek()?.is_none() {
            let message = "the file is one JSON object, which could be one row or hold a table";
            return Err(StageError::new(message).with_hint(ROWS_HINT));
        }
        let mut flat = Map::new();
        flatten("", object, &mut flat).map_err(fault)?;
        Ok(Some(flat))
    }
}
