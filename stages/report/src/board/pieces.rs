//! The drawings of the pieces and of the empty board.

/// A piece in a box of 100 by 100. Both sides share it and differ in their colours.
struct Drawing {
    letter: char,
    /// Closed paths, filled and outlined, from the back to the front.
    parts: &'static [&'static str],
    /// Lines inside the outline, in the colour that stands out against the fill.
    details: &'static str,
}

const DRAWINGS: [Drawing; 6] = [
    Drawing {
        letter: 'K',
        parts: &[
            "M46 6h8v8h8v8h-8v16h-8V22h-8v-8h8z",
            "M50 43C55 33 70 29 80 36C91 45 84 59 71 70H29C16 59 9 45 20 36C30 29 45 33 50 43z",
            "M29 70H71L73 79Q79 80 79 85V89H21V85Q21 80 27 79z",
        ],
        details: "M50 47V69M32 70H68M30 79H70",
    },
    Drawing {
        letter: 'Q',
        parts: &[
            "M29 70L14 32L33 52L31 22L44 48L50 16L56 48L69 22L67 52L86 32L71 70z",
            "M8 29a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0zM25 19a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0z",
            "M81 29a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0zM64 19a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0z",
            "M44.5 14a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0z",
            "M29 70H71L73 79Q79 80 79 85V89H21V85Q21 80 27 79z",
        ],
        details: "M32 70H68M30 79H70",
    },
    Drawing {
        letter: 'R',
        parts: &[
            "M25 15H36V25H44.5V15H55.5V25H64V15H75V34L66 41L68 69L73 79H27L32 69L34 41L25 34z",
            "M27 79H73Q79 80 79 85V89H21V85Q21 80 27 79z",
        ],
        details: "M36 41H64M34 69H66M30 79H70",
    },
    Drawing {
        letter: 'B',
        parts: &[
            "M50 19C61 27 70 37 70 49C70 57 66 63 60 67H40C34 63 30 57 30 49C30 37 39 27 50 19z",
            "M44 14a6 6 0 1 0 12 0a6 6 0 1 0-12 0z",
            "M37 67H63Q67 71 61 74Q63 78 71 79Q77 80 77 85V89H23V85Q23 80 29 79Q37 78 39 74Q33 71 37 67z",
        ],
        details: "M58 34L48 50M41 67H59M33 79H67",
    },
    Drawing {
        letter: 'N',
        parts: &[
            "M32 79C32 66 45 61 48 47C44 52 38 53 34 55C31 57 30 62 25 62C20 62 13 58 13 52C13 47 22 39 26 30C28 25 32 22 36 20L35 9L45 17L51 9L55 19C74 24 81 46 77 79z",
            "M30 79H76Q82 80 82 85V89H24V85Q24 80 30 79z",
        ],
        details: "M33 35l3-3M20 52l1-1M57 29C67 36 70 52 69 69M34 79H73",
    },
    Drawing {
        letter: 'P',
        parts: &[
            "M43 52C43 64 38 72 31 78Q26 81 26 85V89H74V85Q74 81 69 78C62 72 57 64 57 52z",
            "M42 43H58Q66 46 65 53H35Q34 46 42 43z",
            "M38 33a12 12 0 1 0 24 0a12 12 0 1 0-24 0z",
        ],
        details: "",
    },
];

/// Keeps a piece clear of the coordinates in its square's corners.
const INSET: &str = "translate(4 5) scale(0.92)";
const OUTLINE: &str = "#14171C";
/// Each side's letter, fill and colour of details.
const SIDES: [(char, &str, &str); 2] = [('w', "#FFFFFF", OUTLINE), ('b', "#2A2F38", "#E5E7EB")];

/// A `<defs>` element with everything that a board refers to. A document holds it once.
///
/// The pieces have the ids `wK`, `wQ`, `wR`, `wB`, `wN`, `wP` and `bK` to `bP`, and a square whose
/// content is hidden is `masked`. Each fills a box of 100 units at the origin, and is placed
/// with `<use href="#wK" x="400" y="700"/>`. The id `squares` is the empty board.
pub fn definitions() -> String {
    let side = 8 * SQUARE;
    let dark = (0..64)
        .filter(|at| (at / 8 + at % 8) % 2 == 1)
        .map(|at| format!("M{} {}h{SQUARE}v{SQUARE}h-{SQUARE}z", at % 8 * SQUARE, at / 8 * SQUARE));
    let dark: String = dark.collect();
    let mut text = format!(
        r##"<defs>
<g id="squares"><rect width="{side}" height="{side}" fill="{LIGHT}"/><path d="{dark}" fill="{DARK}"/></g>
<g id="masked"><rect width="{SQUARE}" height="{SQUARE}" fill="#4B5563" opacity="0.72"/><circle cx="50" cy="50" r="7" fill="#FFFFFF" opacity="0.55"/></g>
"##
    );
    for (side, fill, contrast) in SIDES {
        for Drawing { letter, parts, details } in DRAWINGS {
            text += &format!(
                r#"<g id="{side}{letter}" transform="{INSET}" fill="{fill}" stroke="{OUTLINE}" stroke-width="4" stroke-linejoin="round" stroke-linecap="round">"#
            );
            text.extend(parts.iter().map(|part| format!(r#"<path d="{part}"/>"#)));
            if !details.is_empty() {
                text += &format!(
                    r#"<path d="{details}" fill="none" stroke="{contrast}" stroke-width="3.5"/>"#
                );
            }
            text += "</g>\n";
        }
    }
    text + "</defs>\n"
}

/// The side of a square, in the units of [`definitions`].
pub const SQUARE: u32 = 100;

/// The colour of a light square.
pub(super) const LIGHT: &str = "#EEF1F4";

/// The colour of a dark square.
pub(super) const DARK: &str = "#9DB4C8";
