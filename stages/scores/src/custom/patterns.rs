//! A script's regular expressions.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use regex::{Regex, RegexBuilder};
use rhai::{Array, Dynamic, Engine};

use super::budget::Budget;
use super::library::{Outcome, TEXT_LIMIT, TOO_LARGE};

/// The most bytes in a pattern, groups in it, and bytes in its compiled form.
const PATTERN_LIMIT: usize = 10_000;
const GROUP_LIMIT: usize = 64;
const COMPILED_LIMIT: usize = 4 << 20;
/// The most memory that compiled patterns keep. A script may build a new one for each row.
const CACHE_LIMIT: i64 = 64 << 20;
/// Following this many states of a pattern over one byte is a step.
const STATES_PER_STEP: u64 = 64;

struct Pattern {
    regex: Regex,
    /// At most how many states a search follows for each byte of text.
    width: u64,
}

/// The length of a pattern times every count in its braces, which nesting could multiply.
fn unrolled_length(pattern: &str) -> u64 {
    let count = |braced: &str| {
        let inside = braced.split('}').next().unwrap_or_default();
        let numbers = inside.split(',').map(|it| it.replace(|c: char| !c.is_ascii_digit(), ""));
        numbers.filter_map(|it| it.parse().ok()).fold(1, u64::max)
    };
    pattern.split('{').skip(1).map(count).fold(pattern.len() as u64, u64::saturating_mul)
}

struct Patterns {
    budget: Rc<Budget>,
    compiled: RefCell<BTreeMap<String, Rc<Pattern>>>,
    bytes: Cell<i64>,
}

fn compile(pattern: &str) -> Result<Regex, String> {
    if pattern.len() > PATTERN_LIMIT {
        return Err("a pattern is longer than the limit of 10,000 bytes".to_owned());
    }
    match RegexBuilder::new(pattern).size_limit(COMPILED_LIMIT).build() {
        Ok(regex) if regex.captures_len() <= GROUP_LIMIT + 1 => Ok(regex),
        Ok(_) => Err("a pattern has more than the limit of 64 groups".to_owned()),
        Err(error) => {
            // The lines before the last draw the pattern.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Err(format!("the pattern is not valid: {cause}"))
        }
    }
}

impl Patterns {
    /// Does `work`, and counts what it leaves held as the cache's.
    fn cached<T>(&self, work: impl FnOnce() -> T) -> T {
        let (outcome, kept) = self.budget.apart(work);
        self.bytes.set(self.bytes.get() + kept);
        outcome
    }

    /// The compiled pattern, once the worst case of a search of `text` is paid for.
    fn pattern(&self, text: &str, source: &str) -> Outcome<Rc<Pattern>> {
        let mut compiled = self.compiled.borrow_mut();
        if self.bytes.get() > CACHE_LIMIT {
            self.cached(|| compiled.clear());
        }
        if !compiled.contains_key(source) {
            let regex = self.cached(|| compile(source))?;
            // No state takes less than 16 bytes.
            let width = unrolled_length(source).min(COMPILED_LIMIT as u64 / 16) + 8;
            self.cached(|| compiled.insert(source.to_owned(), Rc::new(Pattern { regex, width })));
        }
        let pattern = compiled[source].clone();
        self.budget.spend(text.len() as u64 * pattern.width / STATES_PER_STEP)?;
        Ok(pattern)
    }

    /// Shows `visit` each match that `search` finds in `text`.
    fn each<'a, I: Iterator>(
        &self,
        (pattern, text): (&'a Pattern, &'a str),
        search: impl FnOnce(&'a Regex, &'a str) -> I,
        mut visit: impl FnMut(&I::Item) -> Outcome<()>,
    ) -> Outcome<()> {
        let mut matches = self.cached(|| search(&pattern.regex, text));
        while let Some(found) = self.cached(|| matches.next()) {
            // Each search may read the whole rest of the text, though hardly any does.
            self.budget.spend(text.len() as u64 * pattern.width / (64 * STATES_PER_STEP))?;
            visit(&found)?;
            self.cached(|| drop(found));
        }
        self.cached(|| drop(matches));
        Ok(())
    }

    fn find_all(&self, text: &str, pattern: &str, most: usize) -> Outcome<Array> {
        let (pattern, mut all) = (self.pattern(text, pattern)?, Array::new());
        self.each(
            (&pattern, text),
            |regex, text| regex.find_iter(text).take(most),
            |found| {
                all.push(found.as_str().into());
                Ok(())
            },
        )?;
        Ok(all)
    }

    fn captures(&self, text: &str, pattern: &str) -> Outcome<Dynamic> {
        let (pattern, mut groups) = (self.pattern(text, pattern)?, Dynamic::UNIT);
        self.each(
            (&pattern, text),
            |regex, text| regex.captures_iter(text).take(1),
            |found| {
                let texts =
                    found.iter().map(|it| it.map_or(Dynamic::UNIT, |it| it.as_str().into()));
                groups = Dynamic::from_array(texts.collect());
                Ok(())
            },
        )?;
        Ok(groups)
    }

    fn replace(&self, text: &str, pattern: &str, new: &str) -> Outcome<String> {
        let (mut replaced, mut done, references) = (String::new(), 0, new.matches('$').count());
        self.each((&*self.pattern(text, pattern)?, text), Regex::captures_iter, |found| {
            let whole = found.get_match();
            if replaced.len() + references * whole.len() > 4 * TEXT_LIMIT {
                return Err(TOO_LARGE.into());
            }
            self.budget.spend(new.len() as u64 / 8)?;
            replaced += &text[std::mem::replace(&mut done, whole.end())..whole.start()];
            found.expand(new, &mut replaced);
            Ok(())
        })?;
        Ok(replaced + &text[done..])
    }

    fn split(&self, text: &str, pattern: &str) -> Outcome<Array> {
        let (mut pieces, mut done) = (Array::new(), 0);
        self.each((&*self.pattern(text, pattern)?, text), Regex::find_iter, |whole| {
            pieces.push(text[std::mem::replace(&mut done, whole.end())..whole.start()].into());
            Ok(())
        })?;
        pieces.push(text[done..].into());
        Ok(pieces)
    }
}

pub(super) fn register(engine: &mut Engine, budget: &Rc<Budget>) {
    let (compiled, bytes) = Default::default();
    let patterns = Rc::new(Patterns { budget: budget.clone(), compiled, bytes });
    let it = patterns.clone();
    engine.register_fn("regex_match", move |text: &str, pattern: &str| -> Outcome<bool> {
        let pattern = it.pattern(text, pattern)?;
        Ok(it.cached(|| pattern.regex.is_match(text)))
    });
    let it = patterns.clone();
    engine.register_fn("regex_find", move |text: &str, pattern: &str| -> Outcome<Dynamic> {
        Ok(it.find_all(text, pattern, 1)?.pop().unwrap_or_default())
    });
    let it = patterns.clone();
    engine.register_fn("regex_find_all", move |text: &str, pattern: &str| {
        it.find_all(text, pattern, usize::MAX)
    });
    let it = patterns.clone();
    engine
        .register_fn("regex_captures", move |text: &str, pattern: &str| it.captures(text, pattern));
    let it = patterns.clone();
    engine.register_fn("regex_split", move |text: &str, pattern: &str| it.split(text, pattern));
    engine.register_fn("regex_replace", move |text: &str, pattern: &str, new: &str| {
        patterns.replace(text, pattern, new)
    });
}
