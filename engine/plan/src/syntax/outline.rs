//! Where each key and value of a YAML file lies. `serde_yaml` gives values without positions.

use saphyr_parser::{Event, Parser, Span};

use super::limits::{NESTING, VALUES};
use super::place::{Place, Spot};

fn spot_of(span: Span) -> Spot {
    let (start, end) = (span.start, span.end);
    let width = if start.line() == end.line() { end.col().saturating_sub(start.col()) } else { 1 };
    Spot { line: start.line(), column: start.col() + 1, width }
}

struct Item {
    spot: Spot,
    shape: Shape,
    /// For a mapping, keys and values in turn.
    children: Vec<Item>,
}

enum Shape {
    Scalar(String),
    List,
    Mapping,
}

pub(crate) struct Outline {
    root: Option<Item>,
    /// Why the outline ends before the file does.
    pub stopped: Option<(String, Spot)>,
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let mut open: Vec<Item> = Vec::new();
        let mut outline = Self { root: None, stopped: None };
        let mut values = 0;
        for event in Parser::new_from_str(text) {
            let (event, spot) = match event {
                Ok((event, span)) => (event, spot_of(span)),
                Err(error) => {
                    let spot = Spot::at(error.marker().line(), error.marker().col() + 1);
                    let too_deep = error.info().contains("recursion limit");
                    let cause = if too_deep { nesting_message() } else { error.info().to_owned() };
                    outline.stopped = Some((cause, spot));
                    break;
                }
            };
            let item = |shape| Item { spot, shape, children: Vec::new() };
            let finished = match event {
                Event::Scalar(text, ..) => Some(item(Shape::Scalar(text.into_owned()))),
                Event::Alias(_) => Some(item(Shape::Scalar(String::new()))),
                Event::SequenceEnd | Event::MappingEnd => open.pop(),
                Event::SequenceStart(..) | Event::MappingStart(..) if open.len() > NESTING => {
                    outline.stopped = Some((nesting_message(), spot));
                    break;
                }
                Event::SequenceStart(..) => {
                    open.push(item(Shape::List));
                    None
                }
                Event::MappingStart(..) => {
                    open.push(item(Shape::Mapping));
                    None
                }
                _ => None,
            };
            let is_key = |it: &Item| {
                matches!(it.shape, Shape::Mapping) && it.children.len().is_multiple_of(2)
            };
            values += usize::from(finished.is_some() && !open.last().is_some_and(is_key));
            if values > VALUES {
                let message = format!("the plan has more than the limit of {VALUES} values");
                outline.stopped = Some((message, spot));
                break;
            }
            outline.attach(finished, &mut open);
        }
        while let Some(unfinished) = open.pop() {
            outline.attach(Some(unfinished), &mut open);
        }
        outline
    }

    fn attach(&mut self, item: Option<Item>, open: &mut [Item]) {
        match open.last_mut() {
            Some(parent) => parent.children.extend(item),
            None => self.root = self.root.take().or(item),
        }
    }

    /// The spot of `place`, or of the nearest thing around it that the file spells out.
    pub fn find(&self, place: &Place) -> Spot {
        let Some(mut item) = self.root.as_ref() else { return Spot::at(1, 1) };
        let mut key = None;
        for step in &place.steps {
            let found = match item.shape {
                Shape::Scalar(_) => None,
                Shape::List => step
                    .parse()
                    .ok()
                    .and_then(|at: usize| item.children.get(at))
                    .map(|it| (None, it)),
                // The last of two equal keys is the duplicate.
                Shape::Mapping => item
                    .children
                    .chunks_exact(2)
                    .rfind(|pair| matches!(&pair[0].shape, Shape::Scalar(text) if text == step))
                    .map(|pair| (Some(pair[0].spot), &pair[1])),
            };
            let Some(found) = found else { break };
            (key, item) = found;
        }
        let is_text = matches!(&item.shape, Shape::Scalar(text) if !text.is_empty());
        key.filter(|_| place.at_key || !is_text).unwrap_or(item.spot)
    }
}

pub(crate) fn nesting_message() -> String {
    format!("the plan is nested deeper than the limit of {NESTING} levels")
}
