//! Charts, report tables and the report page.
//!
//! Everything here gives the same bytes on every machine: no system font is measured, sums have a
//! fixed order, and logarithms come from `libm`.

pub mod board;
pub mod chart;
mod inert;
mod kinds;
mod number;
mod page;
mod raster;
mod redraw;
mod replay;
mod summary;
mod text;

use arbiter_artifacts::Digest;
use arbiter_artifacts::summary::Summary;
use arbiter_stage::{Kind, Reporter, RunView, StageError};
pub use number::Format;
pub use raster::png;
pub use redraw::{Redrawn, Rerun, redraw};

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<kinds::bars::Bars>(),
        Kind::of::<kinds::boards::Boards>(),
        Kind::of::<kinds::curves::Curves>(),
        Kind::of::<kinds::heatmap::Heatmap>(),
        Kind::of::<kinds::histograms::Histograms>(),
        Kind::of::<kinds::network::Network>(),
        Kind::of::<kinds::panels::Panels>(),
        Kind::of::<kinds::points::Points>(),
        Kind::of::<kinds::scatter::Scatter>(),
        Kind::of::<kinds::sheet::Sheet>(),
        Kind::of::<kinds::table::ResultsTable>(),
        Kind::of::<replay::Replay>(),
    ]
}

/// Assembles `summary.json` and `report.html`.
///
/// A sheet or a figure of any kind takes its title from its node's parameter `title`, and its
/// remark from `note`, where the kind has them.
pub struct Pages;

impl Reporter for Pages {
    fn code(&self) -> Digest {
        env!("ARBITER_CODE").parse().expect("the build script sets a digest")
    }

    fn summary(&self, run: &RunView) -> Result<Summary, StageError> {
        summary::assemble(run)
    }

    fn page(&self, run: &RunView, summary: &Summary) -> Result<String, StageError> {
        page::render(run, summary)
    }
}
