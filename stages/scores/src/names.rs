//! The names of the built-in metrics, and which scorer has each.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scorer {
    Classification,
    Regression,
    Ranking,
    Text,
}

/// Without the class of `f1.cat`.
const OF_CLASSES: &str = "accuracy balanced_accuracy mcc log_loss brier roc_auc average_precision \
    precision precision_macro precision_micro precision_weighted \
    recall recall_macro recall_micro recall_weighted f1 f1_macro f1_micro f1_weighted";
const OF_NUMBERS: &str =
    "mae mse rmse bias median_absolute_error max_error mape r2 explained_variance pearson";
/// Each takes a cut-off, as in `ndcg@10`. The first [`UNCUT`] need none.
pub(crate) const OF_RANKINGS: [&str; 6] = ["mrr", "map", "ndcg", "recall", "precision", "success"];
pub(crate) const UNCUT: usize = 3;
pub(crate) const OF_TEXT: [&str; 2] = ["exact_match", "token_f1"];
/// Those of the kinds that `score.compare` does not stand on, and its own.
const OTHERS: &str = "difference p_value groups queries unanswered_queries unjudged_queries \
    jaccard_macro jaccard_micro jaccard_weighted jaccard_samples area_macro always_yes_f1_macro \
    f1_macro_fixed f1_macro_global f1_macro_per_label f1_micro_fixed f1_micro_global \
    f1_micro_per_label agreement nll value_mae value_mse";

/// The metrics that can be compared, without classes or cut-offs.
pub(crate) fn comparable() -> impl Iterator<Item = &'static str> {
    OF_CLASSES.split(' ').chain(OF_NUMBERS.split(' ')).chain(OF_RANKINGS).chain(OF_TEXT)
}

/// A ranking metric's place in [`OF_RANKINGS`], and its cut-off.
pub(crate) fn ranking_metric(metric: &str) -> Option<(usize, Option<usize>)> {
    let (name, cut) = metric.split_once('@').map_or((metric, None), |it| (it.0, Some(it.1)));
    let place = OF_RANKINGS.iter().position(|it| *it == name)?;
    match cut {
        Some(cut) => Some((place, Some(cut.parse().ok().filter(|cut| *cut > 0)?))),
        None => (place < UNCUT).then_some((place, None)),
    }
}

pub(crate) fn scorer_of(metric: &str) -> Option<Scorer> {
    let stem = metric.split('.').next().unwrap_or_default();
    if OF_CLASSES.split(' ').any(|name| name == stem) {
        Some(Scorer::Classification)
    } else if OF_NUMBERS.split(' ').any(|name| name == metric) {
        Some(Scorer::Regression)
    } else if OF_TEXT.contains(&metric) {
        Some(Scorer::Text)
    } else {
        ranking_metric(metric).map(|_| Scorer::Ranking)
    }
}

/// The built-in metric that a reader could take `name` for. Letter case, `_` and `-` tell none apart.
pub(crate) fn built_in(name: &str) -> Option<&'static str> {
    let bare = |name: &str| name.replace(['_', '-'], "").to_ascii_lowercase();
    let stem = bare(name.split(['.', '@']).next().unwrap_or_default());
    comparable().chain(OTHERS.split(' ')).find(|known| bare(known) == stem)
}
