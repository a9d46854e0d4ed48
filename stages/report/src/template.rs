//! Fills in HTML templates.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};

/// Fills in a page's template, escaping every text that it does not mark as safe.
pub fn fill(template: &str, page: minijinja::Value) -> Result<String, minijinja::Error> {
    // A checkout with other line ends has the same code identity, so it must write the same page.
    let template = template.replace("\r\n", "\n");
    let mut environment = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    environment.set_syntax(
        syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?,
    );
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("at_backticks", at_backticks);
    environment.add_filter("grouped", crate::number::whole);
    // The name's ending turns HTML escaping on.
    environment.render_named_str("report.html", &template, page)
}

/// Prose and code in turn, or the whole text if its backticks do not pair up.
fn at_backticks(text: &str) -> Vec<String> {
    let parts: Vec<String> = text.split('`').map(str::to_owned).collect();
    if parts.len().is_multiple_of(2) { vec![text.to_owned()] } else { parts }
}
