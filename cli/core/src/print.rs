//! Results go to standard output and everything else to standard error, as plain text.

use std::io::{self, Write};
use std::path::Path;

pub use arbiter_artifacts::count;
use arbiter_artifacts::printable;
pub use arbiter_engine::shell_word;
use comfy_table::{CellAlignment, Table};
use serde::Serialize;

use crate::failure::{Failure, exit};

/// Prints part of the result, and a newline. `text` must already be safe for a terminal.
pub fn line(text: &str) -> Result<(), Failure> {
    writeln!(io::stdout().lock(), "{text}").map_err(unwritten)
}

/// Writes a file's bytes as the result.
pub fn raw(path: &Path) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    let copied = std::fs::File::open(path).and_then(|mut file| io::copy(&mut file, &mut out));
    copied.and_then(|_| out.flush()).map_err(unwritten)
}

fn unwritten(error: io::Error) -> Failure {
    match error.kind() {
        // Whoever reads has had enough, as `head` does. End as SIGPIPE would, without a word.
        io::ErrorKind::BrokenPipe => Failure::new(141, ""),
        _ => Failure::new(exit::FAILED, format!("cannot write the result: {error}")),
    }
}

/// Prints the result as one JSON document.
pub fn json(document: &impl Serialize) -> Result<(), Failure> {
    let text = serde_json::to_string_pretty(document);
    json_text(&text.map_err(|error| Failure::new(exit::FAILED, error))?)
}

/// Prints text that is JSON, or lines of it.
pub fn json_text(text: &str) -> Result<(), Failure> {
    // JSON leaves some characters that steer terminals as they are, and they occur only in strings.
    let steers = |c: char| c >= '\x7f' && printable(c.encode_utf8(&mut [0; 4])).starts_with('\\');
    if !text.contains(steers) {
        return line(text);
    }
    let escape =
        |c: char| if steers(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    line(&text.chars().map(escape).collect::<String>())
}

/// Prints something that is not the result. `text` must already be safe for a terminal.
pub fn message(text: &str) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Prints something that the user should know of, while the command goes on.
pub fn note(text: &str) {
    message(&format!("note: {}", printable(text)));
}

pub fn error(text: &str, details: &[String], hint: Option<&str>) {
    let mut lines = vec![format!("error: {}", printable(text))];
    lines.extend(details.iter().map(|detail| format!("  {}", printable(detail))));
    lines.extend(hint.map(|hint| format!("hint: {}", printable(hint))));
    message(&lines.join("\n"));
}

/// Prints why a command failed, and gives the exit code. With `as_json`, standard output gets it too.
pub fn failure(failure: &Failure, as_json: bool) -> u8 {
    let Failure { code, message: text, details, hint, problems } = failure;
    match problems {
        Some(problems) => message(&problems.to_string()),
        None if text.is_empty() => return *code,
        None => error(text, details, hint.as_deref()),
    }
    if as_json {
        let problems = problems.as_ref().map_or(&[][..], |all| &all.problems);
        let _ = json(&serde_json::json!({ "error": {
            "message": printable(text), "details": details, "hint": hint, "problems": problems,
        }}));
    }
    *code
}

/// Rows in aligned columns, made safe for a terminal. Columns of numbers align to the right.
pub fn table(header: &[impl AsRef<str>], rows: &[Vec<String>]) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    if !header.is_empty() {
        table.add_row(header.iter().map(|cell| printable(cell.as_ref())));
    }
    table.add_rows(rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        let mut cells =
            rows.iter().filter_map(|row| row.get(index)).filter(|cell| !cell.is_empty()).peekable();
        if cells.peek().is_some()
            && cells.all(|cell| cell.trim_end_matches('%').parse::<f64>().is_ok())
        {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// Rows with no header.
pub fn rows(rows: &[Vec<String>]) -> String {
    table(&[""; 0], rows)
}

/// A line that a command printed, without its colours and safe for a terminal.
pub fn log_line(line: &str) -> String {
    printable(&console::strip_ansi_codes(line).replace('\t', "    "))
}

/// A measured value, to about five significant digits.
pub fn number(value: Option<f64>) -> String {
    match value {
        None => "undefined".to_owned(),
        Some(value) if value.fract() == 0.0 && value.abs() < 1e15 => format!("{value}"),
        Some(value) if value.abs() < 1e-4 || value.abs() >= 1e15 => format!("{value:.4e}"),
        Some(value) => {
            format!("{value:.*}", (4.0 - value.abs().log10().floor()).clamp(1.0, 6.0) as usize)
        }
    }
}

pub fn bytes(count: u64) -> String {
    indicatif::HumanBytes(count).to_string()
}

/// A path as short as it can be from here.
pub fn path(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let short = path.strip_prefix(here).ok().filter(|short| !short.as_os_str().is_empty());
    printable(&short.unwrap_or(path).to_string_lossy())
}

/// This program as it was called, for a command to be pasted.
pub fn program() -> String {
    let called = std::env::args_os().next();
    shell_word(&called.map_or_else(|| "arbiter".to_owned(), |name| path(name.as_ref())))
}
