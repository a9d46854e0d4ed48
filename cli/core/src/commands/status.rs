//! `arbiter status`.

use arbiter_engine::{Forecast, Prospect};
use arbiter_store::Access;
use serde_json::json;

use super::machine::DeviceArgument;
use super::plan::PlanArguments;
use super::remote::RemoteArgument;
use super::site::SiteArguments;
use crate::app::App;
use crate::failure::{Outcome, exit};
use crate::print;
use crate::progress::{MOST_LISTED, Notices};
use crate::transfers::Transfers;

/// Say what a run would do, and why
#[derive(clap::Args)]
#[command(after_help = "Example:\n  arbiter status plan.yaml --set epochs=5")]
pub(crate) struct Status {
    #[command(flatten)]
    plan: PlanArguments,
    /// Consider only these stages or nodes, and what they read
    targets: Vec<String>,
    #[command(flatten)]
    device: DeviceArgument,
    #[command(flatten)]
    site: SiteArguments,
    #[command(flatten)]
    remote: RemoteArgument,
}

impl Status {
    pub fn run(self, app: &App) -> Outcome {
        let mut project = self.plan.load(app)?;
        project.site = self.site.profile()?;
        self.remote.connect(&mut project, Transfers::default(), false)?;
        let device = if project.site.is_some() {
            self.device.elsewhere()?
        } else {
            self.device.resolve()?
        };
        let nodes = arbiter_engine::status(
            &project,
            &app.store(Access::Read)?,
            &self.targets,
            &device,
            &Notices,
        )?;
        let count = |prospect| nodes.iter().filter(|node| node.status == prospect).count();
        let [cached, would, may] =
            [Prospect::Cached, Prospect::WouldRun, Prospect::MayRun].map(count);
        if app.json {
            print::json(&json!({ "up_to_date": cached == nodes.len(), "nodes": nodes }))?;
            return Ok(exit::SUCCESS);
        }
        let row = |node: &Forecast| {
            let word = match node.status {
                Prospect::Cached => "cached",
                Prospect::WouldRun => "would run",
                _ => "may run",
            };
            vec![node.name.clone(), word.to_owned(), node.reason.text.clone()]
        };
        let listed = nodes
            .iter()
            .filter(|node| nodes.len() <= MOST_LISTED || node.status != Prospect::Cached);
        let rows: Vec<_> = listed.map(row).collect();
        if !rows.is_empty() {
            print::line(&(print::rows(&rows) + "\n"))?;
        }
        let all = print::count(nodes.len(), "node");
        print::line(&match would + may {
            0 => format!("{all}, all cached: nothing to do"),
            _ => format!("{all}: {would} would run, {may} may run, {cached} cached"),
        })?;
        Ok(exit::SUCCESS)
    }
}
