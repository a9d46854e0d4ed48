//! The variables that a shell script expects from its environment.

use std::collections::BTreeSet;

/// What follows each `$` or `${` in `script`, up to the first character that no name of a param has,
/// unless the script has set that variable itself. A `-` ends a variable's name, but is kept here.
///
/// Between single quotes only `${name}` counts, since a bare `$name` there is awk's, jq's or R's.
pub(crate) fn variables(script: &str) -> BTreeSet<&str> {
    scan(script).read
}

/// Those of [`variables`] that this shell itself expands, by name.
pub(crate) fn expanded(script: &str) -> BTreeSet<&str> {
    scan(script).expanded
}

fn scan(script: &str) -> Scanner<'_> {
    let mut scanner = Scanner::default();
    let mut lines = script.lines();
    while let Some(line) = lines.next() {
        for (end, is_quoted) in scanner.line(line) {
            for line in lines.by_ref().take_while(|line| line.trim() != end) {
                for (at, _) in line.match_indices('$') {
                    if !line[..at].ends_with('\\') {
                        scanner.dollar(&line[at + 1..], is_quoted);
                    }
                }
            }
        }
    }
    scanner
}

/// The name of the variable that the shell reads in `$text`.
pub(crate) fn name_in(text: &str) -> &str {
    prefix(text, "_")
}

fn prefix<'a>(text: &'a str, marks: &str) -> &'a str {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !marks.contains(c));
    &text[..end.unwrap_or(text.len())]
}

#[derive(Default)]
struct Scanner<'a> {
    read: BTreeSet<&'a str>,
    expanded: BTreeSet<&'a str>,
    set: BTreeSet<&'a str>,
    /// The quote that is open.
    quote: Option<char>,
    /// The quotes that are open outside each bracket of a `"$(...)"`, where quoting starts afresh.
    outer: Vec<Option<char>>,
}

impl<'a> Scanner<'a> {
    /// Returns the last line of each here-document that follows, and whether it is quoted.
    fn line(&mut self, line: &'a str) -> Vec<(&'a str, bool)> {
        let (mut documents, mut characters) = (Vec::new(), line.char_indices());
        let (mut starts_word, mut assigned, mut is_read) = (true, None, false);
        // Between `((` and `))`, `<<` shifts a number.
        let sums = line.find("((").unwrap_or(line.len())..line.rfind("))").unwrap_or(0);
        while let Some((at, character)) = characters.next() {
            let rest = &line[at + character.len_utf8()..];
            self.bracket(&line[..at], character);
            let ends_word =
                self.quote.is_none() && (character.is_whitespace() || ";&|()".contains(character));
            match (self.quote, character) {
                (quote, '$') => self.dollar(rest, quote == Some('\'')),
                (None | Some('"'), '\\') => drop(characters.next()),
                (Some(quote), _) if quote == character => self.quote = None,
                (Some(_), _) => {}
                (None, '\'' | '"') => self.quote = Some(character),
                (None, '#') if starts_word => break,
                (None, '<') if rest.starts_with('<') && !sums.contains(&at) => {
                    let word = rest[1..].trim_start_matches(['-', ' ']);
                    let end = prefix(word.trim_start_matches(['\'', '"', '\\']), "_-.");
                    if end.starts_with(char::is_alphabetic) && !line[..at].ends_with('<') {
                        documents.push((end, !word.starts_with(end)));
                    }
                }
                // A variable counts as set from the end of the word, since `lr=$lr` reads it.
                _ if ends_word => {
                    self.set.extend(assigned.take());
                    is_read &= character.is_whitespace();
                }
                _ if starts_word => {
                    let name = name_in(&line[at..]);
                    let is_target = is_read || line[at + name.len()..].starts_with('=');
                    assigned = is_target.then_some(name);
                    is_read = matches!(name, "for" | "read" | "getopts") || is_read && name != "in";
                }
                _ => {}
            }
            starts_word = ends_word;
        }
        self.set.extend(assigned);
        documents
    }

    /// Enters or leaves a substitution between double quotes, if `character` does after `before`.
    fn bracket(&mut self, before: &str, character: char) {
        match (self.quote, character) {
            (Some('"'), '(') if before.ends_with('$') && !before.ends_with("\\$") => {
                self.outer.push(self.quote.take());
            }
            (None, '(') if !self.outer.is_empty() => self.outer.push(None),
            (None, ')') => self.quote = self.outer.pop().flatten(),
            _ => {}
        }
    }

    /// In `$((2 * n))` a variable needs no `$`, and one that is not set counts as 0.
    fn arithmetic(&mut self, sum: &'a str) {
        let names = sum.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        self.read.extend(names.filter(|name| !self.set.contains(name)));
    }

    fn dollar(&mut self, rest: &'a str, is_quoted: bool) {
        if let Some(sum) = rest.strip_prefix("((").filter(|_| !is_quoted) {
            return self.arithmetic(sum.split(['$', ')']).next().unwrap_or_default());
        }
        let braced = rest.strip_prefix('{');
        let text = prefix(braced.unwrap_or(rest), "_-");
        if (braced.is_some() || !is_quoted) && !self.set.contains(name_in(text)) {
            self.read.insert(text);
            if !is_quoted {
                self.expanded.insert(name_in(text));
            }
        }
    }
}
