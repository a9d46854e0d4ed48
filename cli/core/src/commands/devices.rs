//! `arbiter devices`.

use arbiter_learn::DeviceInfo;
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
        let rows: Vec<_> = devices.into_iter().map(row).collect();
        print::line(&print::table(&["device", "backend", "arithmetic", "description"], &rows))?;
        if !cfg!(feature = "gpu") {
            print::message("this build looks for no GPU; one with `--features gpu` does");
        } else if rows.len() == 1 {
            print::message("wgpu finds no adapter; it needs a Vulkan or Metal driver");
        }
        Ok(exit::SUCCESS)
    }
}

fn row(device: DeviceInfo) -> Vec<String> {
    let paths = ["native", "flushed", "software"].into_iter().filter_map(|form| {
        let taken = device.arithmetic.iter().filter(|(_, taken)| *taken == form);
        let names = Vec::from_iter(taken.map(|(name, _)| name.as_str()));
        (!names.is_empty()).then(|| format!("{form}: {}", names.join(", ")))
    });
    let arithmetic = match device.name.as_str() {
        "cpu" => "the reference".to_owned(),
        _ => Vec::from_iter(paths).join("; "),
    };
    let remark = if device.software { ", a software adapter" } else { "" };
    vec![device.name, device.backend, arithmetic, device.description + remark]
}
