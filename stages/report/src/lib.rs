//! Charts, report tables and the report page.
//!
//! Everything here gives the same bytes on every machine: no system font is measured, sums have a
//! fixed order, and logarithms come from `libm`.

pub mod board;
pub mod chart;
mod inert;
pub mod kinds;
mod number;
mod page;
pub mod paper;
mod raster;
mod redraw;
mod summary;
mod template;
pub mod text;

use arbiter_stage::Kind;
pub use number::{Format, whole};
pub use page::Pages;
pub use raster::{pixels, png};
pub use redraw::{Redrawn, Rerun, redraw};
pub use template::fill;

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<kinds::bars::Bars>(),
        Kind::of::<kinds::curves::Curves>(),
        Kind::of::<kinds::heatmap::Heatmap>(),
        Kind::of::<kinds::histograms::Histograms>(),
        Kind::of::<kinds::network::Network>(),
        Kind::of::<kinds::panels::Panels>(),
        Kind::of::<kinds::points::Points>(),
        Kind::of::<kinds::scatter::Scatter>(),
        Kind::of::<kinds::sheet::Sheet>(),
        Kind::of::<kinds::table::ResultsTable>(),
    ]
}
