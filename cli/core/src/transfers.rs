//! Transfers as they happen, on standard error: bars on a terminal, and a rare line elsewhere.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use arbiter_artifacts::printable;
use arbiter_remote::{Client, Meter, TransferProgress};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::print;

/// Without a terminal, the seconds between two lines about one transfer.
const QUIET_SECONDS: u64 = 15;

/// By default, Ctrl-C ends the process, which loses nothing that has arrived.
#[derive(Default)]
pub struct Transfers {
    pub bars: MultiProgress,
    pub interrupted: Arc<AtomicBool>,
}

impl Transfers {
    /// A client that takes its settings from the environment, and shows its transfers here.
    pub fn client(self) -> Arc<Client> {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.to_string_lossy().into_owned()))
        });
        Arc::new(Client::new(variables.collect(), Arc::new(self)))
    }
}

fn style(has_total: bool) -> ProgressStyle {
    let template = match has_total {
        true => "{prefix}  [{bar:24}] {bytes}/{total_bytes}, {bytes_per_sec}, about {eta} left",
        false => "{prefix}  {bytes}, {bytes_per_sec}",
    };
    ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> ")
}

impl TransferProgress for Transfers {
    fn begin(&self, label: &str) -> Meter<'_> {
        let bar = ProgressBar::no_length().with_style(style(false)).with_prefix(printable(label));
        let bar = self.bars.insert(0, bar.with_finish(ProgressFinish::AndClear));
        let (lines, is_first) = (AtomicU64::new(0), AtomicBool::new(true));
        Box::new(move |done, total| {
            if let Some(total) = total.filter(|total| bar.length() != Some(*total)) {
                bar.set_length(total);
                bar.set_style(style(true));
            }
            bar.set_position(done);
            // What an earlier process fetched says nothing of the pace.
            if is_first.swap(false, Ordering::Relaxed) {
                bar.reset_eta();
            }
            let due = bar.elapsed().as_secs() / QUIET_SECONDS;
            if self.bars.is_hidden() && lines.fetch_max(due, Ordering::Relaxed) < due {
                let total = total.map(|total| format!(" of {}", print::bytes(total)));
                let (label, done) = (bar.prefix(), print::bytes(done));
                print::message(&format!("{label}  {done}{}", total.unwrap_or_default()));
            }
        })
    }

    fn notice(&self, message: &str) {
        self.bars.suspend(|| print::note(message));
    }

    fn interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}
