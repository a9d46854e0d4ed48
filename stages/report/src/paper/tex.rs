//! Any text as LaTeX that prints it, with no package and under any engine.

use std::fmt::Write;

use arbiter_artifacts::printable;

/// Letters that LaTeX has only in the font encoding T1.
const IN_T1: &str = "«»‹›„‚ÐðÞþĄąĐđĘęĮįŊŋŲų";
/// Those of Latin Extended-A that pdfLaTeX has in none.
const UNKNOWN: &str = "ĦħĸĿŀŉŦŧſ";
/// Punctuation that it has in the default one.
const PUNCTUATION: &str = "–—‘’“”…¡¿";

/// What is set as mathematics: each character, and then its command.
const SYMBOLS: &str = r"± \pm × \times ÷ \div − - · \cdot ≤ \leq ≥ \geq ≠ \neq ≈ \approx ∞ \infty
    → \rightarrow ← \leftarrow ↑ \uparrow ↓ \downarrow ↔ \leftrightarrow ∈ \in ∑ \Sigma √ \surd
    ∂ \partial ∇ \nabla ° ^\circ ¹ ^1 ² ^2 ³ ^3 ₁ _1 ₂ _2 ′ ' † \dagger ‡ \ddagger § \S • \bullet
    µ \mu ℓ \ell α \alpha β \beta γ \gamma δ \delta ε \varepsilon ϵ \epsilon ζ \zeta η \eta θ \theta
    ι \iota κ \kappa λ \lambda μ \mu ν \nu ξ \xi ο o π \pi ρ \rho ς \varsigma σ \sigma τ \tau
    υ \upsilon φ \varphi ϕ \phi χ \chi ψ \psi ω \omega Γ \Gamma Δ \Delta Θ \Theta Λ \Lambda Ξ \Xi
    Π \Pi Σ \Sigma Υ \Upsilon Φ \Phi Ψ \Psi Ω \Omega";

fn symbol(character: char) -> Option<&'static str> {
    let mut words = SYMBOLS.split_whitespace();
    words.find(|word| word.starts_with(character)).and(words.next())
}

/// The command for an accent that follows its letter, as in names from macOS.
fn accent(mark: char) -> Option<char> {
    let marks =
        "\u{300}\u{301}\u{302}\u{303}\u{304}\u{306}\u{307}\u{308}\u{30a}\u{30b}\u{30c}\u{327}";
    marks.chars().zip("`'^~=u.\"rHvc".chars()).find(|(it, _)| *it == mark).map(|(_, name)| name)
}

fn is_latin(character: char) -> bool {
    ('À'..='ž').contains(&character) && !UNKNOWN.contains(character)
        || PUNCTUATION.contains(character)
}

/// LaTeX that prints `text`. A character that pdfLaTeX lacks is printed by its number there, and
/// as itself by XeLaTeX and LuaLaTeX.
pub(super) fn escape(text: &str) -> String {
    let text = printable(&text.replace(['\n', '\r', '\t'], " "));
    let (mut tex, mut characters, mut before) = (String::new(), text.chars().peekable(), ' ');
    while let Some(character) = characters.next() {
        let next = characters.peek().copied().unwrap_or(' ');
        let _ = match character {
            'A'..='Z' | 'a'..='z' if accent(next).is_some() => {
                write!(
                    tex,
                    "\\{}{{{character}}}",
                    characters.next().and_then(accent).unwrap_or('"')
                )
            }
            '-' if " ([".contains(before) && next.is_ascii_digit() => write!(tex, "$-$"),
            // These would make a ligature with the next, or an argument of the command before.
            '-' | ',' | '\'' | '!' | '?' if "-,'‘’".contains(next) => {
                write!(tex, "{character}{{}}")
            }
            '[' | ']' | '*' => write!(tex, "{{{character}}}"),
            '#' | '%' | '&' | '_' => write!(tex, "\\{character}"),
            '$' | '{' | '}' => write!(tex, "$\\{character}$"),
            '<' | '>' | '|' => write!(tex, "${character}$"),
            '\\' => write!(tex, "$\\backslash$"),
            '^' | '~' | '`' => write!(tex, "\\{character}{{}}"),
            '"' => write!(tex, "\\texttt{{\\char34}}"),
            '\u{a0}' | '\u{202f}' => write!(tex, "~"),
            _ if character.is_ascii() => write!(tex, "{character}"),
            _ => match symbol(character) {
                Some(command) => write!(tex, "${command}$"),
                None if IN_T1.contains(character) => write!(
                    tex,
                    "{{\\ifdefined\\Umathchar\\else\\fontencoding{{T1}}\\selectfont\\fi {character}}}"
                ),
                None if is_latin(character) => write!(tex, "{character}"),
                None => write!(
                    tex,
                    "{{\\ifdefined\\Umathchar {character}\\else[U+{:04X}]\\fi}}",
                    u32::from(character)
                ),
            },
        };
        before = character;
    }
    tex
}
