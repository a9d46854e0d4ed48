//! What is wrong with a plan: all of it, each problem with its place in the file.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use arbiter_artifacts::{count, printable, shortened};
use arbiter_stage::closest;
use serde::Serialize;

use super::lints;
use super::outline::Outline;
use super::place::{Place, Spot};

/// More problems than this are counted, not listed.
const MOST_LISTED: usize = 100;

/// One thing that is wrong with a plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// The line, from 1; none if the problem is not in the file.
    pub line: Option<usize>,
    /// The column in characters, from 1.
    pub column: Option<usize>,
    #[serde(skip)]
    width: usize,
    /// Whether an earlier release took such a plan.
    #[serde(skip)]
    pub(crate) is_by_newer_rule: bool,
}

impl Problem {
    pub(crate) fn new(message: String, hint: Option<String>, spot: Option<Spot>) -> Self {
        let (line, column) = spot.map(|spot| (spot.line, spot.column)).unzip();
        let width = spot.map_or(0, |spot| spot.width);
        Self { message, hint, line, column, width, is_by_newer_rule: false }
    }
}

/// Everything that is wrong with a plan. It displays as diagnostics with source excerpts.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Problems {
    /// The plan's name in messages.
    pub file: String,
    /// The problems, in the order of the file.
    pub problems: Vec<Problem>,
    /// How many more there were.
    pub unlisted: usize,
    #[serde(skip)]
    text: String,
}

impl Problems {
    pub fn one(file: &str, text: &str, problem: Problem) -> Self {
        Self::new(file, text, vec![problem], 0)
    }

    fn new(file: &str, text: &str, mut problems: Vec<Problem>, unlisted: usize) -> Self {
        for problem in &mut problems {
            let line = problem.line.and_then(|line| text.lines().nth(line.checked_sub(1)?));
            let hint = lints::comma_hint(&problem.message, line, problem.hint.is_some());
            problem.hint = hint.or(problem.hint.take());
        }
        let causes = lints::causes(text, &problems.iter().filter_map(|it| it.line).collect());
        problems.extend(
            causes.into_iter().map(|(at, what, cure)| Problem::new(what, Some(cure), Some(at))),
        );
        problems.sort_by_key(|problem| (problem.line, problem.column));
        Self { file: file.to_owned(), problems, unlisted, text: text.to_owned() }
    }

    /// Whether an earlier release had none of these problems with the plan.
    pub fn is_by_newer_rule(&self) -> bool {
        self.problems.iter().all(|problem| problem.is_by_newer_rule)
    }

    fn excerpt(&self, problem: &Problem) -> Option<String> {
        let (number, column) = problem.line.zip(problem.column)?;
        let line = self.text.lines().nth(number.checked_sub(1)?).unwrap_or_default();
        // Spelling a character out would move the marker, so it is blanked.
        let steers = |c: char| printable(c.encode_utf8(&mut [0; 4])).len() != c.len_utf8();
        let line: String = line.chars().map(|c| if steers(c) { ' ' } else { c }).collect();
        let offset = |column| line.char_indices().nth(column).map_or(line.len(), |(at, _)| at);
        let start = column.saturating_sub(1);
        let span = offset(start)..offset(start.saturating_add(problem.width.max(1)));
        let snippet = Snippet::source(line.as_str())
            .line_start(number)
            .path(self.file.as_str())
            .annotation(AnnotationKind::Primary.span(span));
        let title = Level::ERROR.primary_title(printable(&problem.message));
        Some(Renderer::plain().render(&[title.element(snippet)]))
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for problem in &self.problems {
            match self.excerpt(problem) {
                Some(excerpt) => writeln!(f, "{excerpt}")?,
                None => writeln!(f, "error: {}", printable(&problem.message))?,
            }
            if let Some(hint) = &problem.hint {
                writeln!(f, "hint: {}", printable(hint))?;
            }
            writeln!(f)?;
        }
        let problems = count(self.problems.len() + self.unlisted, "problem");
        write!(f, "{problems} in {}", printable(&self.file))?;
        match self.unlisted {
            0 => Ok(()),
            _ => write!(f, "; the first {MOST_LISTED} are shown"),
        }
    }
}

impl std::error::Error for Problems {}

/// Problems as they are found. Places become lines only at the end, so a sound plan never pays for that.
#[derive(Default)]
pub struct Findings {
    listed: Vec<(Option<Place>, String, Option<String>)>,
    count: usize,
    unlisted: usize,
}

impl Findings {
    /// Notes a problem. Every cell of a matrix meets the same fault, which is listed once.
    pub fn add(&mut self, place: &Place, message: String, hint: impl Into<Option<String>>) {
        self.push(Some(place), message, hint.into());
    }

    /// Notes a problem with the call rather than with the file.
    pub fn add_unplaced(&mut self, message: String, hint: impl Into<Option<String>>) {
        self.push(None, message, hint.into());
    }

    fn push(&mut self, place: Option<&Place>, message: String, hint: Option<String>) {
        self.count += 1;
        if self.listed.iter().any(|(at, said, _)| at.as_ref() == place && *said == message) {
            return;
        }
        if self.listed.len() == MOST_LISTED {
            self.unlisted += 1;
        } else {
            let shorten = |text: String| shortened(&text, 600);
            self.listed.push((place.cloned(), shorten(message), hint.map(shorten)));
        }
    }

    /// Grows with every problem noted, repeated ones too.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Advice for a name that is not among `known`, which are called `plural`.
    pub fn suggest<'a>(
        &self,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
        plural: &str,
    ) -> Option<String> {
        if self.listed.len() == MOST_LISTED {
            return None;
        }
        Some(suggest(name, known, plural))
    }

    pub fn into_problems(self, file: &str, text: &str) -> Problems {
        let outline = Outline::of(text);
        let locate = |(place, message, hint): (Option<Place>, _, _)| {
            Problem::new(message, hint, place.map(|place| outline.find(&place)))
        };
        Problems::new(file, text, self.listed.into_iter().map(locate).collect(), self.unlisted)
    }
}

/// Advice for a name that is not among `known`, which are called `plural`.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>, plural: &str) -> String {
    let known: Vec<&str> = known.into_iter().take(2000).collect();
    match closest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => format!("there are no {plural}"),
        None => format!("the {plural} are {}", known.join(", ")),
    }
}
