//! Colours and shapes that colour-blind readers can tell apart.

/// A colour of the palette.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Colour(pub(super) [u8; 3]);

/// Okabe and Ito's palette, without its yellow, which is faint on white.
const OKABE_ITO: [[u8; 3]; 7] = [
    [0x00, 0x72, 0xB2],
    [0xD5, 0x5E, 0x00],
    [0x00, 0x9E, 0x73],
    [0xCC, 0x79, 0xA7],
    [0xE6, 0x9F, 0x00],
    [0x56, 0xB4, 0xE9],
    [0x00, 0x00, 0x00],
];

/// Purple through teal to green, in order of lightness.
const RAMP: [[u8; 3]; 5] = [
    [0x44, 0x01, 0x54],
    [0x3E, 0x4A, 0x89],
    [0x26, 0x82, 0x8E],
    [0x35, 0xB7, 0x79],
    [0xB4, 0xDE, 0x2C],
];

/// Pale yellow through teal to navy, in order of darkness.
const HEAT: [[u8; 3]; 5] = [
    [0xF7, 0xF5, 0xCF],
    [0xB3, 0xDD, 0xB8],
    [0x52, 0xB2, 0xBF],
    [0x1F, 0x69, 0xAB],
    [0x14, 0x26, 0x5C],
];

impl Colour {
    /// How many colours anyone can tell apart.
    pub const DISTINCT: usize = OKABE_ITO.len();

    /// For what is not the chart's subject.
    pub const GREY: Self = Self([0x6B, 0x72, 0x80]);

    /// For what must show on top of any other colour.
    pub const BLACK: Self = Self([0x00, 0x00, 0x00]);

    /// For marks that must show on a bar of any colour.
    pub(crate) const DARK: [Self; 4] =
        [Self::BLACK, Self([0xB0, 0x12, 0x4F]), Self([0x33, 0x22, 0x88]), Self([0x6B, 0x4A, 0x00])];

    /// The colour of series `index` of `count`. More series than [`Colour::DISTINCT`] are spread
    /// over a ramp from dark to light, so that at least their order shows.
    pub fn nth(index: usize, count: usize) -> Self {
        if count <= Self::DISTINCT {
            return Self(OKABE_ITO[index % Self::DISTINCT]);
        }
        Self::along(&RAMP, index, count)
    }

    /// Shade `index` of `count` in a heat map, from light to dark.
    pub(super) fn heat(index: usize, count: usize) -> Self {
        Self::along(&HEAT, index, count)
    }

    fn along(ramp: &[[u8; 3]], index: usize, count: usize) -> Self {
        let place = index % count * (ramp.len() - 1);
        let (stop, part, whole) = (place / (count - 1), place % (count - 1), count - 1);
        let (from, to) = (ramp[stop], ramp[(stop + 1).min(ramp.len() - 1)]);
        let mix = |at: usize| {
            (usize::from(from[at]) * (whole - part) + usize::from(to[at]) * part) / whole
        };
        Self([0, 1, 2].map(|channel| mix(channel) as u8))
    }
}

/// The outline of a dot, which tells series apart in print without colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// A circle.
    Circle,
    /// A square.
    Square,
    /// A triangle.
    Triangle,
    /// A diamond, which is kept for baselines.
    Diamond,
}

impl Shape {
    /// The shape of series `index`.
    pub fn nth(index: usize) -> Self {
        [Self::Circle, Self::Square, Self::Triangle][index % 3]
    }
}
