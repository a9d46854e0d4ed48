//! Users' text on its way into a chart or a page.

use std::sync::LazyLock;

use skrifa::instance::{LocationRef, Size};
use skrifa::{FontRef, MetadataProvider};

/// The fonts that an SVG asks for.
pub const FAMILY: &str = "Helvetica, Arial, DejaVu Sans, sans-serif";

/// One printable line of at most `most` characters, which XML can hold.
pub fn shorten(text: &str, most: usize) -> String {
    let spaced = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
    let allowed = |c| if matches!(c, '\u{fffe}' | '\u{ffff}') { '\u{fffd}' } else { c };
    let start: String = spaced.skip(1).take(most + 1).map(allowed).collect();
    let line = arbiter_artifacts::printable(&start);
    if line.chars().count() <= most {
        return line;
    }
    line.chars().take(most.saturating_sub(1)).chain(['…']).collect()
}

/// A line from [`shorten`], as it must stand in XML or HTML to stay text.
pub fn escape(line: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    entities.iter().fold(line.to_owned(), |line, (sign, entity)| line.replace(*sign, entity))
}

/// `1 node`, `1,200 nodes`.
pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{} {}", crate::number::whole(number), if number == 1 { one } else { many })
}

/// `a`, `a and b`, `a, b and c`.
pub fn listed(names: &[String]) -> String {
    match names {
        [some @ .., last] if !some.is_empty() => format!("{} and {last}", some.join(", ")),
        _ => names.concat(),
    }
}

/// Text of one size and weight. It is measured in the embedded DejaVu Sans, which is wider than the
/// fonts that a viewer is likely to put in its place.
#[derive(Clone, Copy)]
pub struct Face {
    /// The size, in pixels.
    pub size: f64,
    /// Whether it is bold.
    pub bold: bool,
}

static FONTS: LazyLock<[FontRef<'static>; 2]> = LazyLock::new(|| {
    [dejavu::sans::regular(), dejavu::sans::bold()]
        .map(|bytes| FontRef::new(bytes).expect("the embedded font is valid"))
});

impl Face {
    /// The regular weight at `size` pixels.
    pub const fn regular(size: f64) -> Self {
        Self { size, bold: false }
    }

    /// The width of the text up to and including each character, with that character's offset.
    fn advances(self, text: &str) -> impl Iterator<Item = (usize, f64)> {
        const UNITS_IN_AN_EM: f32 = 2048.0;
        let font = &FONTS[usize::from(self.bold)];
        let (glyphs, metrics) =
            (font.charmap(), font.glyph_metrics(Size::unscaled(), LocationRef::default()));
        text.char_indices().scan(0.0, move |width, (at, character)| {
            let units = glyphs.map(character).and_then(|glyph| metrics.advance_width(glyph));
            *width += f64::from(units.unwrap_or(UNITS_IN_AN_EM) / UNITS_IN_AN_EM) * self.size;
            Some((at, *width))
        })
    }

    /// The width of a line, in pixels.
    pub fn width(self, line: &str) -> f64 {
        self.advances(line).last().map_or(0.0, |(_, width)| width)
    }

    /// The text as one line no wider than `room`. What is cut is cut from the middle, since names
    /// that are alike often differ at their ends.
    pub fn fit(self, text: &str, room: f64) -> String {
        let line = shorten(text, 1000);
        let whole = self.width(&line);
        if whole <= room {
            return line;
        }
        let half = (room - self.size) / 2.0;
        let head = self.advances(&line).find(|(_, width)| *width > half);
        let tail = self.advances(&line).filter(|(_, width)| whole - width <= half).nth(1);
        let (head, tail) = (head.map_or(0, |it| it.0), tail.map_or(line.len(), |it| it.0));
        format!("{}…{}", line[..head].trim_end(), line[tail..].trim_start())
    }

    /// The text broken between words, or else after a `_` or a `-`, into at most `most` lines, of
    /// which the last may be cut short.
    pub fn wrap(self, text: &str, room: f64, most: usize) -> Vec<String> {
        let (text, mut lines) = (shorten(text, 1000), Vec::new());
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let overflow = self.advances(rest).find(|(_, width)| *width > room);
            let Some((end, _)) = overflow.filter(|_| lines.len() + 1 < most) else {
                lines.push(self.fit(rest, room));
                break;
            };
            let joint = || rest[..end].rfind(['_', '-']).map(|at| at + 1);
            // `3 × 3` is one word.
            let parts = |at: &usize| !rest[..*at].ends_with('×') && !rest[*at..].starts_with(" ×");
            let spaces = || rest[..end].rmatch_indices(' ').map(|(at, _)| at);
            let space = spaces().find(parts).or_else(|| spaces().next());
            let (line, next) = rest.split_at(space.or_else(joint).unwrap_or(end));
            lines.push(line.to_owned());
            rest = next.trim_start();
        }
        lines
    }
}
