//! The characters of a shell script: blanks, comments, here-documents and operators.

use std::ops::Range;

/// A here-document whose body is yet to come.
pub(super) struct HereDocument {
    pub last_line: String,
    /// Whether tabs may stand before that.
    pub strips_tabs: bool,
    /// Where it is announced.
    pub at: usize,
}

/// A place in a script.
pub(super) struct Cursor<'a> {
    /// The script, up to the end of the part that is being read.
    pub text: &'a str,
    pub at: usize,
    /// The here-documents whose bodies follow this line.
    pub here_documents: Vec<HereDocument>,
    /// The bodies that were passed, each after the place where it is announced.
    pub bodies: Vec<(usize, Range<usize>)>,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, at: usize) -> Self {
        Self { text, at, here_documents: Vec::new(), bodies: Vec::new() }
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at.min(self.text.len())..]
    }

    pub fn sees(&self, text: &str) -> bool {
        self.rest().starts_with(text.as_bytes())
    }

    pub fn takes(&mut self, text: &str) -> bool {
        let is_seen = self.sees(text);
        self.at += if is_seen { text.len() } else { 0 };
        is_seen
    }

    /// The next word as far as it could be a reserved one, without taking it.
    pub fn bare_word(&self) -> &'a str {
        let length = self.rest().iter().take_while(|it| !ends_word(**it)).count();
        self.text.get(self.at..self.at + length).unwrap_or_default()
    }

    /// Passes spaces, joined lines and a comment, and stops before the end of the line.
    pub fn skip_blanks(&mut self) {
        while self.takes(" ") || self.takes("\t") || self.takes("\\\n") {}
        if self.sees("#") {
            self.take_line();
        }
    }

    /// The same over any number of lines.
    pub fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.takes("\n") {
            for document in std::mem::take(&mut self.here_documents) {
                let start = self.at;
                loop {
                    let (end, line) = (self.at, self.take_line());
                    let line =
                        if document.strips_tabs { line.trim_start_matches('\t') } else { line };
                    if !self.takes("\n") || line == document.last_line {
                        self.bodies.push((document.at, start..end));
                        break;
                    }
                }
            }
            self.skip_blanks();
        }
    }

    fn take_line(&mut self) -> &'a str {
        let start = self.at;
        self.at += self.rest().iter().take_while(|it| **it != b'\n').count();
        self.text.get(start..self.at).unwrap_or_default()
    }

    /// Passes the next `end`. If `escapes`, one behind a backslash does not count.
    pub fn skip_past(&mut self, end: u8, escapes: bool) -> Option<()> {
        loop {
            let next = *self.rest().first()?;
            self.at += if escapes && next == b'\\' { 2 } else { 1 };
            if next == end {
                return Some(());
            }
        }
    }

    /// Takes a redirection's operator, with the number before it.
    pub fn redirection(&mut self) -> Option<&'static str> {
        const OPERATORS: [&str; 10] = ["<<<", "<<-", "<<", "<&", "<>", ">>", ">&", ">|", "<", ">"];
        let digits = self.rest().iter().take_while(|it| it.is_ascii_digit()).count();
        let rest = &self.rest()[digits..];
        let operator = OPERATORS.into_iter().find(|it| rest.starts_with(it.as_bytes()))?;
        self.at += digits + operator.len();
        Some(operator)
    }
}

pub(super) fn ends_word(byte: u8) -> bool {
    b" \t\n;&|()<>".contains(&byte)
}
