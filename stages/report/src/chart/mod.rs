//! The one chart layer. A kind says what to show as a [`Chart`]; ranges, ticks, margins, type and
//! colours are decided here, so that every figure looks alike and nothing is clipped.

mod canvas;
mod draw;
pub mod gallery;
pub(crate) mod grid;
mod marks;
pub(crate) mod matrix;
mod model;
mod names;
mod palette;
mod scale;
pub(crate) mod stack;

use arbiter_stage::StageError;
use canvas::finish;
pub use model::{Axis, Chart, Mark, Point, Row, Symbol, Vertical};
pub use palette::{Colour, Shape};

impl Chart {
    /// The chart as SVG, 560 pixels wide and as tall as it needs.
    pub fn to_svg(&self) -> Result<String, StageError> {
        finish(draw::svg(self))
    }
}

/// A figure that has only its title and a remark, for when there is nothing to draw.
pub(crate) fn blank(title: &str, remark: &str) -> Result<String, StageError> {
    let head = canvas::Head::new(title, remark, &[], canvas::NARROW);
    finish(canvas::paint(canvas::NARROW, head.bottom(), |area| head.draw(area)))
}

/// At most `most` of a line's points (but four are always allowed): its two ends, and the lowest
/// and the highest of each stretch between, so that no spike disappears.
pub fn thin(points: &[Point], most: usize) -> Vec<Point> {
    let most = most.max(4);
    let [first, inner @ .., last] = points else { return points.to_vec() };
    if points.len() <= most {
        return points.to_vec();
    }
    let mut kept = vec![*first];
    for stretch in inner.chunks(inner.len().div_ceil((most - 2) / 2)) {
        let by_height = |a: &usize, b: &usize| stretch[*a].1.total_cmp(&stretch[*b].1);
        let low = (0..stretch.len()).min_by(by_height).unwrap_or(0);
        let high = (0..stretch.len()).max_by(by_height).unwrap_or(0);
        kept.extend([stretch[low.min(high)], stretch[low.max(high)]]);
    }
    kept.push(*last);
    kept.dedup();
    kept
}
