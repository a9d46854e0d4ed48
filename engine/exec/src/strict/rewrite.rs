//! Finds a script's commands, pipes and background jobs, and puts the calls of `prelude.sh` around
//! them. It follows the grammar of POSIX's shell. It only inserts, and never a line's end, so the
//! shell's own messages keep their line numbers.

use std::collections::BTreeMap;
use std::ops::Range;

use super::words::{Cursor, HereDocument, ends_word};

/// Words that end a list of commands.
const CLOSERS: [&str; 8] = ["then", "do", "done", "elif", "else", "fi", "esac", "}"];
/// Commands that steer the shell, or run more of the script, and so are not named if they fail.
const STEERING: [&str; 9] =
    [".", "break", "continue", "eval", "exec", "exit", "return", "source", "wait"];
/// Behind `&&`, these make a condition of what stands before, as in `download && break`.
const JUMPS: [&str; 4] = ["break", "continue", "exit", "return"];
/// Commands that ask a question when they start a line such as `[ -f x ] && ...`.
const QUESTIONS: [&str; 13] = [
    "((", "[", "[[", "cmp", "command", "diff", "false", "grep", "hash", "read", "test", "type",
    "which",
];
/// Those of them that answer with 0 or 1, and have a higher status only if they could not.
const COMPARISONS: [&str; 5] = ["[", "cmp", "diff", "grep", "test"];
/// Deeper nesting is not followed.
const DEEPEST: usize = 200;

/// One command of a pipe, or one that stands alone.
#[derive(Clone)]
struct Part<'a> {
    span: Range<usize>,
    /// Its first word, apart from assignments.
    program: &'a str,
    is_simple: bool,
    /// The commands in its words whose status the shell drops, without their `$(` and `)`.
    substitutions: Vec<Range<usize>>,
    /// Where it announces here-documents in which the shell substitutes.
    documents: Vec<usize>,
}

struct Pipe<'a> {
    start: usize,
    is_negated: bool,
    parts: Vec<Part<'a>>,
}

impl Pipe<'_> {
    fn is_question(&self) -> bool {
        let program = self.parts.last().map_or("", |part| part.program);
        self.is_negated || QUESTIONS.contains(&program)
    }

    /// Whether it is one comparison whose errors the script has not silenced, as with `grep -s`.
    fn must_answer(&self, script: &str) -> bool {
        let [part] = &self.parts[..] else { return false };
        let text = script.get(part.span.clone()).unwrap_or_default();
        let is_silent = |word: &str| match word.strip_prefix("--") {
            Some("quiet" | "silent") => part.program == "cmp",
            Some(name) => name == "no-messages",
            None => word.starts_with('-') && word.contains('s'),
        };
        let has_options = matches!(part.program, "cmp" | "grep");
        let is_silenced =
            text.contains("2>") || has_options && text.split_whitespace().any(is_silent);
        COMPARISONS.contains(&part.program) && !self.is_negated && !is_silenced
    }
}

pub(super) struct Rewriter<'a> {
    cursor: Cursor<'a>,
    /// What goes before, and what behind, each span. Inner spans come first.
    insertions: Vec<(Range<usize>, String, String)>,
    /// The programs that the inserted calls name by number, each with its place.
    programs: Vec<(&'a str, usize)>,
    functions: Vec<&'a str>,
    /// The substitutions in the commands that are being read.
    substitutions: Vec<Range<usize>>,
    /// The here-documents whose substitutions must succeed, each with the name of its check.
    documents: BTreeMap<usize, usize>,
    /// Where the script's last line ends, unless that starts a job.
    end: Option<usize>,
    /// Whether the last line that was read asks a question, so that its status may be an answer.
    has_asked: bool,
    depth: usize,
}

impl<'a> Rewriter<'a> {
    /// The script with its insertions, and the programs that they name; none if it is no script of
    /// this grammar.
    pub fn rewrite(text: &'a str) -> Option<(String, Vec<(&'a str, usize)>)> {
        let (insertions, programs, functions, substitutions, documents) = Default::default();
        let mut this = Self {
            cursor: Cursor::new(text, 0),
            insertions,
            programs,
            functions,
            substitutions,
            documents,
            end: None,
            has_asked: false,
            depth: 0,
        };
        this.list(false).filter(|()| this.cursor.rest().is_empty())?;
        // The script may have replaced the trap that would look at its jobs.
        if let Some(end) = this.end {
            this.surround(0..end, "", "; arbiter_exit");
        }
        for (at, body) in std::mem::take(&mut this.cursor.bodies) {
            let kept = this.insertions.len();
            // The shell may understand a body that we do not.
            if this.here_document(at, Cursor::new(text.get(..body.end)?, body.start)).is_none() {
                this.insertions.truncate(kept);
            }
        }
        let mut pieces = Vec::new();
        for (order, (span, before, behind)) in (1_isize..).zip(&this.insertions) {
            pieces.extend([((span.start, 1, -order), before), ((span.end, 0, order), behind)]);
        }
        pieces.sort();
        let (mut script, mut copied) = (String::new(), 0);
        for ((at, ..), piece) in pieces {
            script.extend([text.get(copied..at)?, piece]);
            copied = at;
        }
        Some((script + &text[copied..], this.programs))
    }

    fn number(&mut self, part: &Part<'a>) -> usize {
        self.programs.push((part.program, part.span.start));
        self.programs.len() - 1
    }

    fn surround(
        &mut self,
        span: Range<usize>,
        before: impl Into<String>,
        behind: impl Into<String>,
    ) {
        self.insertions.push((span, before.into(), behind.into()));
    }

    fn list(&mut self, is_condition: bool) -> Option<()> {
        self.depth += 1;
        loop {
            self.cursor.skip_lines();
            let cursor = &self.cursor;
            let has_ended = cursor.rest().is_empty() || cursor.sees(")") || cursor.sees(";");
            if has_ended || CLOSERS.contains(&cursor.bare_word()) {
                self.depth -= 1;
                return Some(());
            }
            (self.depth < DEEPEST).then(|| self.line(is_condition))??;
        }
    }

    /// Pipes joined by `&&` and `||`, and the `;` or `&` behind them.
    fn line(&mut self, is_condition: bool) -> Option<()> {
        let (mut pipes, mut are_ors) = (vec![self.pipe()?], Vec::new());
        while let Some(operator) = ["&&", "||"].into_iter().find(|it| self.cursor.takes(it)) {
            are_ors.push(operator == "||");
            self.cursor.skip_lines();
            pipes.push(self.pipe()?);
        }
        let is_job = self.cursor.sees("&");
        self.has_asked = pipes.iter().any(Pipe::is_question);
        for (index, pipe) in pipes.iter().enumerate() {
            // `$!` must stay the program's own id.
            let is_bare = is_job && pipes.len() == 1;
            let is_handled = is_condition || pipe.is_negated || are_ors.get(index) == Some(&true);
            self.guard(pipe, !is_bare && !is_handled);
        }
        // `set -e` passes over a failure before `&&`.
        let first = pipes.iter().take_while(|pipe| pipe.is_question()).count();
        let last = pipes.last()?.parts.last()?;
        let (end, jumps) = (last.span.end, JUMPS.contains(&last.program));
        if are_ors.last() == Some(&false)
            && !jumps
            && first + 1 < pipes.len()
            && (first == 0 || !are_ors[first - 1..].contains(&true))
        {
            if !are_ors[first..].contains(&true) {
                // It also passes over any failure inside a function or a group that stands there.
                for pipe in &pipes[first..pipes.len() - 1] {
                    self.surround(pipe.start..pipe.parts.last()?.span.end, "", "; arbiter_line");
                }
            }
            self.surround(pipes[first].start..end, "{ ", "; arbiter_line; }");
        }
        if self.cursor.takes("&") {
            let (number, at) = (self.number(&pipes[0].parts[0]), self.cursor.at);
            self.surround(at - 1..at, "", format!(" arbiter_job {number}; "));
        } else if !self.cursor.sees(";;") && !self.cursor.sees(";&") {
            self.cursor.takes(";");
        }
        // A loop has the status of its last line, and the answer "no" there is no failure.
        let next = self.cursor.rest().trim_ascii_start().strip_prefix(b"done");
        let ends_loop = next.is_some_and(|rest| rest.first().is_none_or(|it| ends_word(*it)));
        let must_answer = |pipe: &Pipe| pipe.must_answer(self.cursor.text);
        let is_checked = !is_condition && !jumps && pipes[..first].iter().all(must_answer);
        let asks_first = (1..pipes.len()).contains(&first) && !are_ors.contains(&true);
        if asks_first && !is_job && (is_checked || ends_loop) {
            let (start, highest) = (pipes[0].start, if is_checked { 1 } else { 255 });
            let answer = if ends_loop { "if arbiter_answer; then :" } else { "arbiter_answer" };
            let behind = format!(" && :; arbiter_answered {highest}; {answer}");
            self.surround(start..pipes[first - 1].parts.last()?.span.end, "", behind);
            self.surround(start..end, "", if ends_loop { "; fi" } else { "" });
        }
        self.end = (!is_job).then_some(end);
        Some(())
    }

    fn guard(&mut self, pipe: &Pipe<'a>, names_last: bool) {
        let [upstream @ .., last] = &pipe.parts[..] else { return };
        let is_script = STEERING.contains(&last.program) || self.functions.contains(&last.program);
        if names_last && last.is_simple && !last.program.is_empty() && !is_script {
            let number = self.number(last);
            self.surround(last.span.clone(), "{ ", format!(" || arbiter_failed {number}; }}"));
        }
        if names_last {
            for part in &pipe.parts {
                self.guard_substitutions(part);
            }
        }
        let Some(first) = upstream.first() else { return };
        let name = self.programs.len();
        for part in upstream {
            let text = self.cursor.text.get(part.span.clone()).unwrap_or_default();
            let quiet = if text.contains("2>") { " quiet" } else { "" };
            let before =
                format!("{{ arbiter_upstream {name} {}{quiet} && :; ( ", self.number(part));
            self.surround(part.span.clone(), before, " ); }");
        }
        self.surround(first.span.start..last.span.end, "{ ", format!("; arbiter_pipe {name}; }}"));
    }

    /// Makes `echo "$(program)"` fail if the program does, as a part of a pipe would. An assignment
    /// has its status already, and a question is about what it printed.
    fn guard_substitutions(&mut self, part: &Part<'a>) {
        let takes_words = part.is_simple && !part.program.is_empty() || part.program == "for";
        let in_words = match takes_words && !QUESTIONS.contains(&part.program) {
            true => &part.substitutions[..],
            false => &[],
        };
        let never_returns = JUMPS.contains(&part.program) || part.program == "exec";
        if never_returns || (in_words.is_empty() && part.documents.is_empty()) {
            return;
        }
        let name = self.number(part);
        self.watch(in_words, name);
        self.documents.extend(part.documents.iter().map(|at| (*at, name)));
        self.surround(part.span.clone(), "{ ", format!("; arbiter_pipe {name}; }}"));
    }

    /// Makes each substitution leave word of its failure for the check called `name`.
    fn watch(&mut self, substitutions: &[Range<usize>], name: usize) {
        for span in substitutions {
            let before = format!(" arbiter_upstream {name} {} && :; ( ", self.programs.len());
            let command = self.cursor.text.get(span.clone()).unwrap_or_default();
            self.programs.push((command.trim(), span.start));
            self.surround(span.clone(), before, " ) ");
        }
    }

    /// Watches the substitutions in the `body` of the here-document that is announced `at`.
    fn here_document(&mut self, at: usize, body: Cursor<'a>) -> Option<()> {
        let Some(name) = self.documents.get(&at).copied() else { return Some(()) };
        (self.cursor, self.depth) = (body, 0);
        self.substitutions.clear();
        while !self.cursor.rest().is_empty() {
            if !self.cursor.takes("\"") {
                self.piece(true)?;
            }
        }
        let substitutions = std::mem::take(&mut self.substitutions);
        self.watch(&substitutions, name);
        Some(())
    }

    /// Reads the commands of a substitution, up to its end.
    fn substitution(&mut self) -> Option<()> {
        let start = self.cursor.at;
        // One that holds no command is left alone too.
        self.has_asked = true;
        self.list(false)?;
        if !self.has_asked {
            self.substitutions.push(start..self.cursor.at);
        }
        Some(())
    }

    fn pipe(&mut self) -> Option<Pipe<'a>> {
        let start = self.cursor.at;
        let is_negated = self.cursor.bare_word() == "!" && self.cursor.takes("!");
        let mut parts = Vec::new();
        loop {
            self.cursor.skip_blanks();
            parts.push(self.command()?);
            if self.cursor.sees("||") || !self.cursor.takes("|") {
                return Some(Pipe { start, is_negated, parts });
            }
            self.cursor.skip_lines();
        }
    }

    fn command(&mut self) -> Option<Part<'a>> {
        let (start, earlier) = (self.cursor.at, self.substitutions.len());
        let compound = self.compound()?;
        let mut part = Part {
            span: start..self.cursor.at,
            program: compound,
            is_simple: compound.is_empty(),
            substitutions: Vec::new(),
            documents: Vec::new(),
        };
        loop {
            self.cursor.skip_blanks();
            if let Some(operator) = self.cursor.redirection() {
                self.cursor.skip_blanks();
                let word = self.word().filter(|word| !word.is_empty())?;
                if matches!(operator, "<<" | "<<-") {
                    let (last_line, at) = (word.replace(['\'', '"', '\\'], ""), self.cursor.at);
                    if last_line == word {
                        part.documents.push(at);
                    }
                    let strips_tabs = operator == "<<-";
                    self.cursor.here_documents.push(HereDocument { last_line, strips_tabs, at });
                }
            } else if part.is_simple && !part.program.is_empty() && self.cursor.takes("(") {
                self.functions.push(part.program);
                self.cursor.skip_blanks();
                self.cursor.takes(")").then(|| self.cursor.skip_lines())?;
                let body = self.compound().filter(|body| !body.is_empty())?;
                (part.program, part.is_simple) = (body, false);
            } else if part.is_simple && self.cursor.rest().first().is_some_and(|it| !ends_word(*it))
            {
                let word = self.word()?;
                if (part.program, word) == ("set", "pipefail") {
                    // Pipes are strict already, and not every shell has it. `nolog` changes nothing.
                    let end = self.cursor.at;
                    self.surround(end - word.len()..end, "nolog${arbiter_unset+", "}");
                } else if self.cursor.text.get(start..self.cursor.at) == Some("exit 0") {
                    self.surround(start..self.cursor.at, "arbiter_", "");
                }
                let name = word.split_once('=').map_or("-", |(name, _)| name);
                if part.program.is_empty()
                    && !name.chars().all(|it| it.is_alphanumeric() || it == '_')
                {
                    part.program = word;
                }
            } else {
                part.substitutions = self.substitutions.split_off(earlier);
                // `&>` is a redirection in some shells, and starts a job in others.
                return (!part.span.is_empty() && !self.cursor.sees("&>")).then_some(part);
            }
            part.span.end = self.cursor.at;
        }
    }

    /// Passes a compound command, and gives its first word. Any other command gives an empty one.
    fn compound(&mut self) -> Option<&'a str> {
        if self.cursor.sees("((") {
            return self.brackets(b'(', b')', false).map(|()| "((");
        } else if self.cursor.takes("(") {
            return self.list(false).filter(|()| self.cursor.takes(")")).map(|()| "(");
        }
        let first = self.cursor.bare_word();
        match first {
            "[[" => while self.word_or_sign()? != "]]" {},
            "case" => self.case()?,
            "{" | "if" | "while" | "until" | "for" => {
                let mut keyword = first;
                while keyword == "for" {
                    self.word_or_sign()?;
                    self.cursor.skip_blanks();
                    if self.cursor.takes(";")
                        || self.cursor.sees("\n")
                        || self.cursor.bare_word() == "do"
                    {
                        self.cursor.skip_lines();
                        keyword =
                            Some(self.cursor.bare_word()).filter(|it| *it == "do").unwrap_or("for");
                    }
                }
                while !matches!(keyword, "}" | "fi" | "done") {
                    self.cursor.at += keyword.len();
                    self.list(matches!(keyword, "if" | "elif" | "while" | "until"))?;
                    keyword = Some(self.cursor.bare_word()).filter(|it| CLOSERS.contains(it))?;
                }
                self.cursor.at += keyword.len();
            }
            _ => return Some(""),
        }
        Some(first)
    }

    fn case(&mut self) -> Option<()> {
        for _case_word_in in 0..3 {
            self.word()?;
            self.cursor.skip_lines();
        }
        while self.cursor.bare_word() != "esac" {
            while self.word_or_sign()? != ")" {}
            self.list(false)?;
            self.cursor.takes(";;");
            self.cursor.skip_lines();
        }
        self.word().map(drop)
    }

    fn word_or_sign(&mut self) -> Option<&'a str> {
        self.cursor.skip_blanks();
        let start = self.cursor.at;
        if ends_word(*self.cursor.rest().first()?) {
            self.cursor.at += 1;
            return self.cursor.text.get(start..self.cursor.at);
        }
        self.word()
    }

    fn word(&mut self) -> Option<&'a str> {
        let start = self.cursor.at;
        while self.cursor.rest().first().is_some_and(|it| !ends_word(*it)) {
            self.piece(false)?;
        }
        self.cursor.text.get(start..self.cursor.at)
    }

    /// Passes one character of a word, or all that it quotes or expands.
    fn piece(&mut self, is_quoted: bool) -> Option<()> {
        self.depth += 1;
        let passed = match self.cursor.rest() {
            _ if self.depth >= DEEPEST => None,
            [] => None,
            [b'$', b'(', b'(', ..] | [b'$', b'{', ..] => {
                self.cursor.at += 1;
                let (open, close) = if self.cursor.sees("(") { (b'(', b')') } else { (b'{', b'}') };
                self.brackets(open, close, is_quoted)
            }
            [b'$', b'(', ..] => {
                self.cursor.at += 2;
                let outer = std::mem::take(&mut self.cursor.here_documents);
                let inner = self.substitution().filter(|()| self.cursor.takes(")"));
                self.cursor.here_documents = outer;
                inner
            }
            [b'`', ..] => self.backquotes(),
            [b'\'', ..] if !is_quoted => {
                self.cursor.at += 1;
                self.cursor.skip_past(b'\'', false)
            }
            [b'"', ..] => {
                self.cursor.at += 1;
                while !self.cursor.takes("\"") {
                    self.piece(true)?;
                }
                Some(())
            }
            rest => {
                self.cursor.at += if matches!(rest, [b'\\', _, ..]) { 2 } else { 1 };
                Some(())
            }
        };
        self.depth -= 1;
        passed
    }

    /// Passes an opening bracket, and all up to the one that closes it. Braces do not nest.
    fn brackets(&mut self, open: u8, close: u8, is_quoted: bool) -> Option<()> {
        let mut unclosed = 1;
        self.cursor.at += 1;
        while unclosed > 0 {
            let next = *self.cursor.rest().first()?;
            unclosed += i32::from(next == open && open == b'(') - i32::from(next == close);
            self.piece(is_quoted)?;
        }
        Some(())
    }

    /// The shell takes backslashes off before it reads what is between backquotes, so only a text
    /// without them is followed.
    fn backquotes(&mut self) -> Option<()> {
        let (whole, start) = (self.cursor.text, self.cursor.at + 1);
        self.cursor.at = start;
        self.cursor.skip_past(b'`', true)?;
        let end = self.cursor.at;
        if !whole.get(start..end)?.contains('\\') {
            let outer = std::mem::replace(&mut self.cursor, Cursor::new(&whole[..end - 1], start));
            // A comment would hide what is inserted behind it.
            let read = if whole[start..end].contains('#') {
                self.list(false)
            } else {
                self.substitution()
            };
            read.filter(|()| self.cursor.rest().is_empty())?;
            self.cursor = outer;
        }
        Some(())
    }
}
