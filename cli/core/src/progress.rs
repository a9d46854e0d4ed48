//! A run as it happens, on standard error: a line for each node, and bars on a terminal.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use arbiter_artifacts::{lock, printable};
use arbiter_engine::{Graph, NodeReport, NodeStatus, RunProgress};
use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressState, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::failure::exit;
use crate::print;
use crate::transfers::Transfers;

/// In a graph larger than this, cached and skipped nodes are counted and not listed.
pub(crate) const MOST_LISTED: usize = 100;
/// Names longer than this push their line's other columns aside.
const WIDEST_NAME: usize = 48;

pub struct Display {
    bars: MultiProgress,
    overall: ProgressBar,
    running: Mutex<HashMap<String, ProgressBar>>,
    width: usize,
    lists_all: bool,
    /// Whether every line that commands print is shown.
    pub(crate) follows: bool,
    interrupted: Arc<AtomicBool>,
}

fn style(template: &str) -> ProgressStyle {
    // Before anything has finished there is no pace to go by.
    let left = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        if state.pos() > 0 && !state.eta().is_zero() {
            let _ = write!(out, ", about {:#} left", HumanDuration(state.eta()));
        }
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    style.progress_chars("=> ").with_key("left", left)
}

/// Takes over Ctrl-C: the first sets the flag, and the second ends the process.
pub(crate) fn catch_interrupts() -> Arc<AtomicBool> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        let code = i32::from(exit::INTERRUPTED);
        let _ = signal_hook::flag::register_conditional_shutdown(signal, code, interrupted.clone());
        let _ = signal_hook::flag::register(signal, interrupted.clone());
    }
    interrupted
}

/// Lets a caller that is killed, such as a notebook's kernel, take this process with it.
pub(crate) fn interrupt_at_end_of_input() {
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        let _ = signal_hook::low_level::raise(SIGINT);
    });
}

impl Display {
    /// Also takes over Ctrl-C: the first asks the run to stop, and the second ends the process.
    pub fn new(graph: &Graph) -> Self {
        let interrupted = catch_interrupts();
        let width = graph
            .nodes
            .iter()
            .map(|node| node.name.chars().count())
            .max()
            .unwrap_or(0)
            .min(WIDEST_NAME);
        let bars = MultiProgress::new();
        let overall = bars.add(ProgressBar::new(0).with_prefix(format!("{:width$}", "all")));
        overall.set_style(style("{prefix}  [{bar:24}] {pos}/{len} nodes{left}"));
        let lists_all = graph.nodes.len() <= MOST_LISTED;
        Self {
            bars,
            overall,
            running: Mutex::default(),
            width,
            lists_all,
            follows: false,
            interrupted,
        }
    }

    /// What shows transfers among these bars, and stops them with the run.
    pub fn transfers(&self) -> Transfers {
        Transfers { bars: self.bars.clone(), interrupted: self.interrupted.clone() }
    }

    /// Takes the bars off the screen.
    pub fn close(&self) {
        self.running().drain().for_each(|(_, bar)| bar.finish_and_clear());
        self.overall.finish_and_clear();
    }

    fn running(&self) -> MutexGuard<'_, HashMap<String, ProgressBar>> {
        lock(&self.running)
    }

    fn say(&self, line: &str) {
        self.bars.suspend(|| print::message(line));
    }
}

impl RunProgress for Display {
    fn planned(&self, nodes: usize) {
        self.overall.set_length(nodes as u64);
    }

    fn started(&self, node: &str) {
        if self.bars.is_hidden() {
            return;
        }
        let bar = ProgressBar::no_length().with_style(style("{prefix}  {msg} {elapsed}"));
        let bar = bar.with_message("running");
        let bar = self
            .bars
            .insert_before(&self.overall, bar.with_prefix(format!("{node:0$}", self.width)));
        bar.enable_steady_tick(Duration::from_millis(250));
        self.running().insert(node.to_owned(), bar);
    }

    fn job(&self, node: &str, id: u64, state: &str) {
        let text = printable(&format!("job {id} {state}"));
        let bar = self.running().get(node).cloned();
        match bar {
            // A requeued job waits again, and its progress starts afresh.
            Some(bar) => {
                bar.set_message(text);
                bar.unset_length();
                bar.set_style(style("{prefix}  {msg} {elapsed}"));
            }
            None if self.lists_all => self.say(&format!("{node:0$}  {text}", self.width)),
            None => {}
        }
    }

    fn progress(&self, node: &str, done: u64, total: u64) {
        let Some(bar) = self.running().get(node).filter(|_| total > 0).cloned() else { return };
        let is_first = bar.length().is_none();
        bar.set_length(total);
        bar.set_position(done);
        if is_first {
            // What a resumed node had done before says nothing of its pace.
            bar.reset_eta();
            bar.set_style(style("{prefix}  [{bar:24}] {pos}/{len}{left}"));
        }
    }

    fn reads_logs(&self) -> bool {
        self.follows || !self.bars.is_hidden()
    }

    fn printed(&self, node: &str, lines: &[String], start: &str) {
        if self.follows && !lines.is_empty() {
            let line =
                |line: &String| format!("{node:0$}  | {1}", self.width, print::log_line(line));
            self.say(&Vec::from_iter(lines.iter().map(line)).join("\n"));
        }
        let mut latest = [start].into_iter().chain(lines.iter().rev().map(String::as_str));
        if let Some((bar, last)) =
            self.running().get(node).zip(latest.find(|it| !it.trim().is_empty()))
        {
            bar.set_style(style("{prefix}  running {elapsed:>7}   {wide_msg}"));
            bar.set_message(print::log_line(last.trim()));
        }
    }

    fn finished(&self, report: &NodeReport) {
        if let Some(bar) = self.running().remove(&report.name) {
            bar.finish_and_clear();
            self.bars.remove(&bar);
        }
        let word = match report.status {
            NodeStatus::Ran => "ran",
            NodeStatus::Cached => "cached",
            NodeStatus::Failed => "failed",
            NodeStatus::Skipped => "skipped",
        };
        // Cached nodes take no time, so they leave the estimate's count rather than advance it.
        if report.status == NodeStatus::Cached {
            self.overall.dec_length(1)
        } else {
            self.overall.inc(1)
        }
        if self.lists_all || report.seconds.is_some() {
            let time = report.seconds.map(|seconds| format!("{seconds:.1} s")).unwrap_or_default();
            let notes = report
                .notes
                .iter()
                .map(|(name, value)| format!("; {} {value}", name.replace('_', " ")));
            let why = report.reason.text.clone() + notes.collect::<String>().as_str();
            let why = printable(why.trim_start_matches("; "));
            self.say(
                format!("{:1$}  {word:7} {time:>7}   {why}", report.name, self.width).trim_end(),
            );
        }
    }

    fn notice(&self, message: &str) {
        self.say(&format!("note: {}", printable(message)));
    }

    fn interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}

/// Shows notices, and nothing else.
pub(crate) struct Notices;

impl RunProgress for Notices {
    fn notice(&self, message: &str) {
        print::note(message);
    }
}
