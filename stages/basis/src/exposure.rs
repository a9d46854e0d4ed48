//! An exposure in words: its path, and its cure.

use arbiter_artifacts::shortened;
use arbiter_artifacts::summary::Exposure;
use arbiter_stage::Columns;

use crate::search::{Found, Search};
use crate::truth::Link;
use crate::views::Use;

const NAME: usize = 200;

pub(crate) fn too_large(node: &str) -> Exposure {
    Exposure {
        node: node.to_owned(),
        path: format!("... -> {}", shortened(node, NAME)),
        cure: "the plan has too many tables and scorers to follow; divide it".to_owned(),
        undecided: true,
    }
}

/// What was found for the scores of `step`.
pub(crate) fn describe(step: usize, found: &Found, search: &Search) -> Exposure {
    let (graph, view) = (search.known.graph, &search.known.views[found.view]);
    let name = |step: usize| shortened(graph.steps[step].name, NAME).to_string();
    let question = &search.truths[found.truth].question;
    let answers = &question.likely;
    let listed = shortened(&answers.join(", "), NAME).to_string();
    let columns = match answers.len() {
        0 => "every column".to_owned(),
        1 => format!("column {listed}"),
        _ => format!("columns {listed}"),
    };
    // Of predictions that were written beside the truth, the way starts with whoever wrote both.
    let mut path = format!("{} ({columns})", shortened(&graph.name(view.start), NAME));
    for step in found.trail.steps() {
        path += &format!(" -> {}", step.map_or("...".to_owned(), name));
    }
    let hide = match answers.last() {
        None => "the answers".to_owned(),
        Some(last) if question.answers.is_empty() => format!("`{}`", shortened(last, NAME)),
        Some(_) => format!("`{listed}`"),
    };
    let cure = match found.is_sure {
        true => cure(found, search, &hide),
        false if search.has_run() => "a file that would decide it is not at hand".to_owned(),
        false => {
            let command = match (found.link, found.reader) {
                (_, (step, Use::PerhapsCopying)) if !matches!(found.link, Link::Sibling(_)) => step,
                (Link::Source(step) | Link::Sibling(step), _) | (_, (step, _)) => step,
            };
            format!(
                "`{}` may only divide or copy a table, which its outputs' rows will show once it has run",
                name(command)
            )
        }
    };
    Exposure { node: graph.steps[step].name.to_owned(), path, cure, undecided: !found.is_sure }
}

fn cure(found: &Found, search: &Search, hide: &str) -> String {
    let (known, graph) = (&search.known, search.known.graph);
    let view = &known.views[found.view];
    let name = |step: usize| shortened(graph.steps[step].name, NAME).to_string();
    let reader = name(found.reader.0);
    let own = match found.link {
        Link::Rows(own) => Some(&known.views[own]),
        _ => None,
    };
    let is_other_split = own.is_some_and(|own| {
        own.cuts.iter().zip(&view.cuts).any(|(one, other)| one.division() != other.division())
    });
    let maker = match found.link {
        Link::Source(maker) => Some(maker),
        _ => own.and_then(|own| graph.writer(own.start)),
    };
    match (found.link, found.reader.1) {
        (Link::Sibling(writer), _) => format!(
            "`{}` wrote both the answers and what the predictions come from; let it write one \
             table, divide that with `table.split`, and predict in another stage",
            name(writer)
        ),
        (Link::Twin(file), _) => format!(
            "`{reader}` reads copies of the rows of `{}`; give it only the training part of \
             one split",
            shortened(&graph.name(file), NAME)
        ),
        (_, Use::Predictions) => "the answers themselves are scored as predictions".to_owned(),
        (_, Use::Scoring) => format!(
            "the scores of `{reader}` are on the same rows, and chose or shaped the result; choose \
             by validation rows, and keep the test rows for the final score"
        ),
        (_, Use::Features) => format!(
            "the model takes {hide} for a feature; make that its `target`, or list it under `ignore`"
        ),
        _ if maker == Some(found.reader.0) => format!(
            "`{reader}` read the answers, and did more than copy cells; split first, fit on the \
             training part, and give it the other rows without {hide}"
        ),
        _ if own.is_some_and(|own| own.repeats()) => format!(
            "rows were repeated before the split, so `{reader}` may read copies of scored rows; \
             split first, and oversample only the training part"
        ),
        _ if is_other_split => format!(
            "`{reader}` reads a part of another split of the same rows; take the training and the \
             scored rows from one split"
        ),
        _ if view.cuts.is_empty() && own.is_none_or(|own| !own.cuts.is_empty()) => format!(
            "`{reader}` reads the whole table; split first, and give it only the training part"
        ),
        _ => {
            let wrong = match &view.columns {
                Columns::Without(hidden) if !hidden.is_empty() => " (another column is hidden)",
                _ => "",
            };
            format!(
                "`{reader}` reads scored rows with their answers{wrong}; train on other rows, and \
                 pass those to predict through `table.csv` with {hide} under `without`"
            )
        }
    }
}
