//! Labels that two tables spell apart.

use arbiter_tables::quoted;

/// Text that is equal for labels that are probably one: `+1`, `1e0` and `true`, or `Sci-Fi`,
/// `sci_fi` and `sci fi.`. Labels are never merged by it, since `250.0` and `250.00` may be two codes.
pub(crate) fn likeness(label: &str) -> String {
    let lower = label.to_lowercase();
    let bare = lower.strip_prefix("b'").unwrap_or(&lower).trim_end_matches(['.', '!', ',', ';']);
    let bare = bare.trim_matches(|c: char| c.is_whitespace() || "'\"`*[]()".contains(c));
    let number = match bare {
        "false" => Some(0.0),
        "true" => Some(1.0),
        // Longer numbers are codes, which a float would round together.
        _ => bare.replace(',', ".").parse::<f64>().ok().filter(|number| number.abs() < 1e15),
    };
    if let Some(number) = number {
        return (number + 0.0).to_string();
    }
    // A last hyphen tells grades apart.
    let letters = bare.chars().filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-'));
    letters.chain(bare.ends_with('-').then_some('-')).collect()
}

/// The first few labels, for a message.
pub(crate) fn listed<'a>(labels: impl IntoIterator<Item = &'a String>) -> String {
    const SHOWN: usize = 8;
    let mut labels = labels.into_iter();
    let shown = Vec::from_iter(labels.by_ref().take(SHOWN).map(|label| quoted(label))).join(", ");
    if labels.next().is_some() { format!("{shown}, ...") } else { shown }
}
