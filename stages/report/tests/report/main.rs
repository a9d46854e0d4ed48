//! Report kinds, the chart layer, the summary and the page.

mod charts;
mod lab;
mod page;
mod raster;
mod redraw;
mod summary;
mod table;
