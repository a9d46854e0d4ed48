//! `arbiter devices`.

use serde_json::json;

use crate::app::App;
use crate::failure::{Outcome, exit};
use crate::print;

/// List the devices that --device can name
#[derive(clap::Args)]
#[command(after_help = "Example:\n  arbiter devices\n  arbiter run plan.yaml --device wgpu:0")]
pub(crate) struct Devices {}

impl Devices {
    pub fn run(self, app: &App) -> Outcome {
        let devices = arbiter_learn::list_devices();
        if app.json {
            print::json(&json!({ "devices": devices }))?;
            return Ok(exit::SUCCESS);
        }
        let rows: Vec<_> =
            devices.into_iter().map(|d| vec![d.name, d.backend, d.description]).collect();
        print::line(&print::table(&["device", "backend", "description"], &rows))?;
        if !cfg!(feature = "gpu") {
            print::message("this build looks for no GPU; one with `--features gpu` does");
        } else if rows.len() == 1 {
            print::message("wgpu finds no adapter; it needs a Vulkan or Metal driver");
        }
        Ok(exit::SUCCESS)
    }
}
