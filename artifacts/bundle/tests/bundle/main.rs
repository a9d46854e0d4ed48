//! Writing, opening, withholding from and signing bundles.

mod hostile;
mod run;
mod signing;
mod withholding;
mod writing;
