//! The modules that Python code asks for. An import that fails leaves no name in a trace, because
//! Python looks for it in listings that it has read before.

use std::path::Path;

/// A larger file is taken for data.
const LARGEST_SCRIPT: u64 = 1 << 20;
/// The functions that take a module's name as text.
const FINDERS: [&str; 3] = ["find_spec(", "import_module(", "__import__("];

/// The top-level modules that the file at `path` names.
pub(crate) fn in_file(path: &Path) -> Vec<String> {
    if !path.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_SCRIPT) {
        return Vec::new();
    }
    in_text(&String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()))
}

/// The same for code, or for a shell command that holds some.
pub(crate) fn in_text(code: &str) -> Vec<String> {
    let mut named = Vec::new();
    for statement in code.split(['\n', '\r', ';', ':', '"', '\'']).map(str::trim) {
        match statement.split_once(' ') {
            Some(("import", list)) => named.extend(list.split(',')),
            Some(("from", rest)) if rest.contains(" import") => named.push(rest),
            _ => {}
        }
    }
    for finder in FINDERS {
        named.extend(code.split(finder).skip(1).filter_map(|it| it.strip_prefix(['"', '\''])));
    }
    let ends_name = |c: char| !c.is_alphanumeric() && c != '_';
    let tops = named.into_iter().filter_map(|it| it.trim_start().split(ends_name).next());
    tops.filter(|it| !it.is_empty()).map(str::to_owned).collect()
}
