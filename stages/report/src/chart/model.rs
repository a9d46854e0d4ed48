//! What a chart shows.

use super::palette::{Colour, Shape};
use crate::Format;

/// A place in the data's own units: horizontal, then vertical.
pub type Point = (f64, f64);

/// A figure. Any text in it may be a user's: it is escaped, and wrapped or cut to fit.
pub struct Chart {
    /// What the chart shows.
    pub title: String,
    /// What a reader must know to read it rightly; may be empty.
    pub subtitle: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Vertical,
    /// The data, drawn in order. The axes grow to hold all of it.
    pub marks: Vec<Mark>,
    /// What the symbols mean.
    pub legend: Vec<(Symbol, String)>,
}

/// An axis of numbers.
pub struct Axis {
    /// What it measures.
    pub label: String,
    /// How its ticks are written.
    pub format: Format,
    /// Whether equal ratios take equal space. Its values must then be positive.
    pub logarithmic: bool,
}

/// What runs up the side of a chart.
pub enum Vertical {
    /// Numbers.
    Numbers(Axis),
    /// Named rows, from the top. The first is centred on 0, the next on 1, and so on.
    Rows(Vec<Row>),
}

/// One named row of a chart.
pub struct Row {
    /// Shown on its left.
    pub label: String,
    /// Shown on its right.
    pub remark: String,
}

/// Something drawn from finite data.
#[non_exhaustive]
pub enum Mark {
    /// A line through points, or a dot if there is only one.
    Line(Colour, Vec<Point>),
    /// A symbol.
    At(Symbol, Point),
    /// A horizontal interval.
    Interval {
        /// Its colour.
        colour: Colour,
        /// Its left end.
        low: f64,
        /// Its right end.
        high: f64,
        /// Its height.
        y: f64,
    },
    /// A dashed line from top to bottom, at this value of the horizontal axis.
    Reference(f64),
    /// A horizontal bar from zero, in a chart of rows.
    Bar {
        /// Its colour.
        colour: Colour,
        /// Where it ends.
        value: f64,
        /// The height of its middle.
        y: f64,
        /// Its share of a row's height.
        thickness: f64,
    },
    /// Small text on the right of a chart of rows, at this height: the value of one of a row's bars.
    Remark(f64, String),
    /// A filled outline, such as a histogram's.
    Shade(Colour, Vec<Point>),
    /// One of many dots, through which others show.
    Spot {
        /// Its colour.
        colour: Colour,
        /// Its centre.
        at: Point,
        /// Its radius, in pixels.
        radius: f64,
    },
    /// A point's name, written where there is room near it.
    Name(Point, String),
    /// A dashed line on which both axes are equal, from one value to another.
    Diagonal(f64, f64),
    /// Nothing to see: further values for the horizontal and the vertical axis to hold.
    Room(Vec<f64>, Vec<f64>),
}

/// A small sign, in the data or in the legend.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Symbol {
    /// One value.
    Dot(Colour, Shape),
    /// An upright bar, for a mean.
    Bar,
    /// A piece of a line.
    Line(Colour),
    /// A piece of a reference line.
    Dashes,
    /// A piece of a bar or a shade.
    Patch(Colour),
}

impl Axis {
    pub(super) fn description(&self) -> String {
        self.label.clone() + if self.logarithmic { " (log scale)" } else { "" }
    }
}
