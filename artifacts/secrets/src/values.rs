//! The values of a plan's `secrets`: blanking them in a log, and finding them in bytes.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::sync::Mutex;

use aho_corasick::{AhoCorasick, MatchKind};
use arbiter_artifacts::Digest;

/// A shorter value occurs by chance in nearly every file, so files are not searched for it.
const SHORTEST_VALUE: usize = 4;
/// The same for one line of a longer value, many of which are mere syntax.
const SHORTEST_LINE: usize = 12;
/// The same for a value in base64 or hex, which leave out or spread out its bits.
const SHORTEST_ENCODED: usize = 8;
/// From this length on, a value is also known by a part of its encoding.
const SHORTEST_IN_PARTS: usize = 18;
/// Encoders wrap lines at 60 columns or more, so of two such parts in a row one stays whole.
const LONGEST_PART: usize = 30;

/// Some secrets, by name and value.
pub struct Secrets {
    /// Every line of every value.
    lines: AhoCorasick,
    /// Those that are telling enough to search files for, and the name of each one's secret.
    telling: AhoCorasick,
    names: Vec<String>,
    /// The objects that have been searched, and hold none.
    pub(crate) clean: Mutex<BTreeSet<Digest>>,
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
            for encoding in encodings(value) {
                telling.push(encoding.clone());
                names.push(name.clone());
                lines.push(encoding);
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
            clean: Mutex::default(),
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

/// A value in hex and in base64, whole and in the parts that survive wrapped lines.
///
/// In base64 it may start at any of three offsets, as after `user:` in a Basic header. The characters
/// at its ends also depend on its neighbours, and are left out.
fn encodings(value: &[u8]) -> BTreeSet<Vec<u8>> {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    if value.len() < SHORTEST_ENCODED {
        return BTreeSet::new();
    }
    let bits =
        value.iter().flat_map(|byte| (0..8).rev().map(move |at| usize::from(byte >> at & 1)));
    let bits = Vec::from_iter(bits);
    let encoded = |alphabet: &[u8], skipped: usize| {
        let (bits, width) = (&bits[skipped..], alphabet.len().ilog2() as usize);
        let digit = |bits: &[usize]| alphabet[bits.iter().fold(0, |all, bit| 2 * all + bit)];
        Vec::from_iter(bits.chunks(width).filter(|bits| bits.len() == width).map(digit))
    };
    let mut whole = vec![encoded(b"0123456789abcdef", 0), encoded(b"0123456789ABCDEF", 0)];
    for last in [b"+/", b"-_"] {
        whole.extend([0, 2, 4].map(|skipped| encoded(&[DIGITS, last].concat(), skipped)));
    }
    let mut all = BTreeSet::from_iter(whole.iter().cloned());
    for text in whole.iter().filter(|_| value.len() >= SHORTEST_IN_PARTS) {
        all.extend(text.rchunks_exact(LONGEST_PART.min(text.len() / 2)).map(<[u8]>::to_vec));
    }
    all
}
