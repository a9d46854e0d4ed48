//! The values of a plan's `secrets`: blanking them in a log, and finding them in bytes.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;

use aho_corasick::{AhoCorasick, MatchKind};

/// A shorter value occurs by chance in nearly every file, so files are not searched for it.
const SHORTEST_VALUE: usize = 4;
/// The same for one line of a longer value, many of which are mere syntax.
const SHORTEST_LINE: usize = 12;

/// Some secrets, by name and value.
pub struct Secrets {
    /// Every line of every value.
    lines: AhoCorasick,
    /// Those that are telling enough to search files for, and the name of each one's secret.
    telling: AhoCorasick,
    names: Vec<String>,
}

impl Secrets {
    /// The secrets with these names and values; none if no value has anything to hide.
    pub fn new(secrets: impl IntoIterator<Item = (String, Vec<u8>)>) -> Option<Self> {
        let (mut lines, mut telling, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for (name, value) in secrets {
            let value = value.trim_ascii();
            for line in value.split(is_line_end).map(<[u8]>::trim_ascii) {
                let is_whole = line.len() == value.len();
                if line.is_empty() || !is_whole && line.iter().all(u8::is_ascii_punctuation) {
                    continue;
                }
                for spelling in spellings(line) {
                    if line.len() >= if is_whole { SHORTEST_VALUE } else { SHORTEST_LINE } {
                        telling.push(spelling.clone());
                        names.push(name.clone());
                    }
                    lines.push(spelling);
                }
            }
            if value.iter().any(is_line_end) {
                telling.push(value.to_vec());
                names.push(name);
            }
        }
        let small = "the environment is far smaller than an automaton's limits";
        let mut longest = AhoCorasick::builder();
        longest.match_kind(MatchKind::LeftmostLongest);
        (!lines.is_empty()).then(|| Self {
            lines: longest.build(lines).expect(small),
            telling: AhoCorasick::new(telling).expect(small),
            names,
        })
    }

    /// Those of the named variables that are set in this process.
    pub fn of_environment<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let names: BTreeSet<&str> = names.into_iter().collect();
        let value = |name: &str| Some((name.to_owned(), std::env::var_os(name)?.into_vec()));
        Self::new(names.into_iter().filter_map(value))
    }

    /// Copies a log with `***` for each line of each secret. Whole lines are passed on at once.
    pub fn blank(&self, mut from: impl Read, mut to: impl Write) -> io::Result<()> {
        let (mut window, mut piece) = (Vec::new(), vec![0; 1 << 16]);
        loop {
            let count = from.read(&mut piece)?;
            window.extend_from_slice(&piece[..count]);
            // The end of an unfinished line may be the start of a secret, so it waits for more.
            let line_end = window.iter().rposition(is_line_end).map_or(0, |at| at + 1);
            let undecided = if count == 0 { 0 } else { self.lines.max_pattern_len() };
            let decided = line_end.max(window.len().saturating_sub(undecided));
            let (mut clean, mut done) = (Vec::new(), 0);
            for found in self.lines.find_iter(&window).take_while(|it| it.start() < decided) {
                clean.extend_from_slice(&window[done..found.start()]);
                clean.extend_from_slice(b"***");
                done = found.end();
            }
            let end = done.max(decided);
            clean.extend_from_slice(&window[done..end]);
            to.write_all(&clean)?;
            window.drain(..end);
            if count == 0 {
                return Ok(());
            }
        }
    }

    /// The name of a secret that occurs in the bytes.
    pub fn find(&self, bytes: impl Read) -> io::Result<Option<&str>> {
        if self.names.is_empty() {
            return Ok(None);
        }
        let found = self.telling.stream_find_iter(bytes).next().transpose()?;
        Ok(found.map(|found| self.names[found.pattern()].as_str()))
    }

    /// The same for bytes at hand.
    pub(crate) fn find_in(&self, bytes: &[u8]) -> Option<&str> {
        self.telling.find(bytes).map(|found| self.names[found.pattern()].as_str())
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// A line as it is, and as JSON, Python, CSV, a shell's trace and an address quote it. Also
/// in UTF-16 and UTF-32 of either byte order, as Windows and NumPy write text.
fn spellings(line: &[u8]) -> BTreeSet<Vec<u8>> {
    let spelt = |spell: &dyn Fn(u8) -> Option<String>| {
        let each = line.iter().map(|&byte| spell(byte).map_or(vec![byte], String::into_bytes));
        each.flatten().collect()
    };
    let escaped = |special: &'static [u8]| {
        spelt(&|byte| special.contains(&byte).then(|| format!("\\{}", byte as char)))
    };
    let is_reserved = |byte: u8| !byte.is_ascii_alphanumeric() && !b"-._~".contains(&byte);
    let spread = |gap: &[u8]| Vec::from_iter(line.chunks(1)).join(gap);
    BTreeSet::from([
        line.to_vec(),
        spread(&[0]),
        spread(&[0; 3]),
        escaped(b"\\\""),
        escaped(b"\\'"),
        spelt(&|byte| (byte == b'"').then(|| "\"\"".to_owned())),
        spelt(&|byte| (byte == b'\'').then(|| r"'\''".to_owned())),
        spelt(&|byte| is_reserved(byte).then(|| format!("%{byte:02X}"))),
    ])
}
