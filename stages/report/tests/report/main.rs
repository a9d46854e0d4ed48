//! Report kinds, the chart layer, the summary and the page.

mod board;
mod charts;
mod figures;
mod fixtures;
mod page;
mod raster;
mod reading;
mod redraw;
mod sheet;
mod summary;
mod table;
