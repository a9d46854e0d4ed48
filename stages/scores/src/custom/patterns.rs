//! A script's regular expressions.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use regex::{Captures, Regex, RegexBuilder};
use rhai::{Array, Dynamic, Engine};

use super::budget::Budget;
use super::library::{Outcome, TEXT_LIMIT, TOO_LARGE};

/// The most bytes in a pattern, groups in it, and bytes in its compiled form.
const PATTERN_LIMIT: usize = 10_000;
const GROUP_LIMIT: usize = 64;
const COMPILED_LIMIT: usize = 4 << 20;
/// The most memory that compiled patterns keep. A script may build a new one for each row.
const CACHE_LIMIT: i64 = 64 << 20;

struct Patterns {
    budget: Rc<Budget>,
    compiled: RefCell<BTreeMap<String, Rc<Regex>>>,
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

    /// The compiled pattern, once a search of `text` is paid for.
    fn regex(&self, text: &str, pattern: &str) -> Outcome<Rc<Regex>> {
        self.budget.spend((text.len() * (1 + pattern.len() / 32) / 8) as u64)?;
        let mut compiled = self.compiled.borrow_mut();
        if self.bytes.get() > CACHE_LIMIT {
            self.cached(|| compiled.clear());
        }
        if let Some(regex) = compiled.get(pattern) {
            return Ok(regex.clone());
        }
        let mut add = || {
            let regex = Rc::new(compile(pattern)?);
            compiled.insert(pattern.to_owned(), regex.clone());
            Ok::<_, String>(regex)
        };
        Ok(self.cached(&mut add)?)
    }

    /// Shows `visit` each match, or only the first.
    fn each(
        &self,
        text: &str,
        pattern: &str,
        most: usize,
        mut visit: impl FnMut(&Captures) -> Outcome<()>,
    ) -> Outcome<()> {
        let regex = self.regex(text, pattern)?;
        let mut matches = self.cached(|| regex.captures_iter(text).take(most));
        while let Some(found) = self.cached(|| matches.next()) {
            // Each search may read the whole rest of the text.
            self.budget.spend(text.len() as u64 / 256)?;
            visit(&found)?;
            self.cached(|| drop(found));
        }
        self.cached(|| drop(matches));
        Ok(())
    }

    fn find_all(&self, text: &str, pattern: &str, most: usize) -> Outcome<Array> {
        let mut all = Array::new();
        self.each(text, pattern, most, |found| {
            all.push(found[0].into());
            Ok(())
        })?;
        Ok(all)
    }

    fn captures(&self, text: &str, pattern: &str) -> Outcome<Dynamic> {
        let mut groups = Dynamic::UNIT;
        self.each(text, pattern, 1, |found| {
            let texts = found.iter().map(|it| it.map_or(Dynamic::UNIT, |it| it.as_str().into()));
            groups = Dynamic::from_array(texts.collect());
            Ok(())
        })?;
        Ok(groups)
    }

    fn replace(&self, text: &str, pattern: &str, new: &str) -> Outcome<String> {
        let (mut replaced, mut done, references) = (String::new(), 0, new.matches('$').count());
        self.each(text, pattern, usize::MAX, |found| {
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
        self.each(text, pattern, usize::MAX, |found| {
            let whole = found.get_match();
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
        let regex = it.regex(text, pattern)?;
        Ok(it.cached(|| regex.is_match(text)))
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
