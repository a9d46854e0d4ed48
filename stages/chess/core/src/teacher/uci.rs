//! A chess engine in another process, spoken to in the Universal Chess Interface (April 2006).

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use arbiter_stage::{Context, Pipes, Program, StageError};
use shakmaty::Position as _;

use super::advice::{Advice, MATE};
use super::options::{EngineOptions, Offered};
use crate::position::quoted;
use crate::{Move, Position};

/// The most that an engine may print before one answer.
const OUTPUT_LIMIT: usize = 4 << 20;
/// Longer lines are cut into pieces of this size.
const LINE_LIMIT: u64 = 64 << 10;
/// How long an engine that has overrun is given to answer `stop`.
const TIME_TO_STOP: Duration = Duration::from_secs(2);
/// How often a wait looks at the clock, the process and the monitor.
const TICK: Duration = Duration::from_millis(50);

/// How an engine is set up.
pub struct Settings<'a> {
    /// What messages call the engine.
    pub name: &'a str,
    /// The size of its hash, if it has the option.
    pub hash_megabytes: u32,
    /// How long any one answer may take, unless it is on the clock.
    pub patience: Duration,
    /// What the plan sets, which outranks all that [`Engine::start`] does.
    pub options: &'a EngineOptions,
}

/// What ends an engine's search.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    /// A count of nodes, which gives the same move every time.
    Nodes(u32),
    /// The engine's own judgement of the clocks.
    Clock {
        /// The time that White has left.
        white: Duration,
        /// The time that Black has left.
        black: Duration,
        /// What each move adds.
        increment: Duration,
    },
}

enum Output {
    Line(String),
    Complaint(String),
}

/// A running engine. Threads do all reading and writing, so no engine can block its caller.
pub struct Engine {
    name: String,
    patience: Duration,
    process: Program,
    commands: Sender<String>,
    output: Receiver<Output>,
    last_complaint: Option<String>,
    options: Offered,
}

impl Engine {
    /// Starts an engine on one thread and without an opening book, as far as it has the options.
    pub fn start(path: &Path, settings: &Settings, context: &Context) -> Result<Self, StageError> {
        let name = quoted(settings.name);
        let (process, pipes) = Program::start(path, context).map_err(|error| {
            StageError::new(format!("the engine {name} could not be started: {error}"))
        })?;
        let (sender, output) = mpsc::sync_channel(64);
        let (commands, queue) = mpsc::channel::<String>();
        let Pipes { stdin: mut input, stdout, stderr } = pipes;
        forward(stdout, sender.clone(), Output::Line)?;
        forward(stderr, sender, Output::Complaint)?;
        thread::Builder::new()
            .spawn(move || queue.iter().try_for_each(|text| input.write_all(text.as_bytes())))?;
        let (patience, options) = (settings.patience, Offered::default());
        let mut engine =
            Self { name, patience, process, commands, output, last_complaint: None, options };

        let mut options = Offered::default();
        engine.ask("uci", "uciok", context, |words| options.note(words))?;
        engine.options = options;
        engine.set("Threads", " value 1");
        engine.set("Hash", &format!(" value {}", settings.hash_megabytes));
        engine.set("MultiPV", " value 1");
        engine.set("OwnBook", " value false");
        engine.set("Ponder", " value false");
        for (option, value) in settings.options.texts(context)? {
            engine.send(&engine.options.command(&engine.name, option, &value)?);
        }
        engine.ask("isready", "readyok", context, |_| {})?;
        Ok(engine)
    }

    /// Clears what the engine remembers of earlier searches.
    pub fn forget(&mut self, context: &Context) -> Result<(), StageError> {
        self.send("ucinewgame");
        self.set("Clear Hash", "");
        self.ask("isready", "readyok", context, |_| {}).map(drop)
    }

    /// What the engine calls its best move after `moves` from `start`, legal or not. There is none
    /// if its clock runs out first; it is then still searching, and of no further use.
    pub fn best_move(
        &mut self,
        start: &Position,
        moves: &[Move],
        limit: Limit,
        context: &Context,
    ) -> Result<Option<String>, StageError> {
        let mut command = match start.fen() {
            fen if fen == Position::default().fen() => "position startpos".to_owned(),
            fen => format!("position fen {fen}"),
        };
        if !moves.is_empty() {
            command.push_str(" moves");
            command.extend(moves.iter().flat_map(|played| [" ", played.as_str()]));
        }
        self.send(&command);
        match limit {
            Limit::Nodes(nodes) => self.search(nodes, context, |_| {}).map(Some),
            Limit::Clock { white, black, increment } => {
                // Engines take a time of 0 to mean that there is no clock.
                let [wtime, btime] = [white, black].map(|left| left.as_millis().max(1));
                let gain = increment.as_millis();
                let go = format!("go wtime {wtime} btime {btime} winc {gain} binc {gain}");
                let is_white = start.rules().turn().is_white() == moves.len().is_multiple_of(2);
                let left = if is_white { white } else { black };
                self.ask_within(left, &go, "bestmove", context, |_| {})
            }
        }
    }

    /// Whether the engine's process has ended.
    pub fn has_ended(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(Some(_)))
    }

    /// Clears what the engine remembers, then has it search the position, given without history.
    pub(crate) fn advise(
        &mut self,
        position: &Position,
        nodes: u32,
        context: &Context,
    ) -> Result<Advice, StageError> {
        self.forget(context)?;
        let fen = position.fen();
        self.send(&format!("position fen {fen}"));
        let mut scores = Scores::default();
        let answer = self
            .search(nodes, context, |words| scores.note(words, position))
            .map_err(|error| error.at(format_args!("in `{fen}`")))?;
        let name = &self.name;
        let best = position.parse_move(&answer).map_err(|_| {
            let answer = quoted(&answer);
            StageError::new(format!(
                "the engine {name} chose {answer}, which is illegal in `{fen}`"
            ))
        })?;
        let centipawns = scores.of(best).ok_or_else(|| {
            StageError::new(format!("the engine {name} gave a move but no score in `{fen}`"))
                .with_hint("a teacher must print `info score`; some need more `nodes` to do so")
        })?;
        Ok(Advice { best, centipawns })
    }

    /// The engine's word for its best move after a search of `nodes` nodes.
    fn search(
        &mut self,
        nodes: u32,
        context: &Context,
        mut hear: impl FnMut(&[&str]),
    ) -> Result<String, StageError> {
        let (go, mut searched) = (format!("go nodes {nodes}"), None);
        let answer = self.ask_within(self.patience, &go, "bestmove", context, |words| {
            searched = searched.max(reported(words, "nodes"));
            hear(words);
        })?;
        if let Some(answer) = answer {
            return Ok(answer);
        }
        // Some engines count their nodes only when they stop.
        let stopped = self.ask_within(TIME_TO_STOP, "stop", "bestmove", context, |words| {
            searched = searched.max(reported(words, "nodes"));
        });
        let was_searching = match stopped {
            Err(StageError::Interrupted) => return Err(StageError::Interrupted),
            other => matches!(other, Ok(Some(_))),
        };
        let late = self.silence(&go);
        Err(match searched {
            // An engine may look at its count only now and then.
            Some(searched) if searched > 2 * u64::from(nodes) + 4096 => StageError::new(format!(
                "the engine {} ignores `go nodes`: asked for {nodes}, it had searched {searched} \
                 and was still going after {} s",
                self.name,
                self.patience.as_secs_f64()
            ))
            .with_hint(
                "a longer `timeout` will not help; use another engine or, in a match, a `clock`",
            ),
            Some(_) => late.with_hint("it is slow: raise `timeout`, or lower `nodes`"),
            None if was_searching => late.with_hint(
                "it searched until told to stop and counted no nodes, so it probably ignores \
                 `go nodes`; use another engine or, in a match, a `clock`",
            ),
            None => late,
        })
    }

    fn send(&self, command: &str) {
        // An engine that no longer listens is noticed when its answer is awaited.
        let _ = self.commands.send(format!("{command}\n"));
    }

    fn set(&self, option: &str, value: &str) {
        if self.options.has(option) {
            self.send(&format!("setoption name {option}{value}"));
        }
    }

    /// Sends a command and waits for the line that starts with `answer`, whose next word it
    /// returns. The lines before it go to `hear`.
    fn ask(
        &mut self,
        command: &str,
        answer: &str,
        context: &Context,
        hear: impl FnMut(&[&str]),
    ) -> Result<String, StageError> {
        let heard = self.ask_within(self.patience, command, answer, context, hear)?;
        heard.ok_or_else(|| self.silence(command))
    }

    fn silence(&self, command: &str) -> StageError {
        let seconds = self.patience.as_secs_f64();
        self.failure(&format!("spent {seconds} s without"), command)
            .with_hint("check that it is a UCI engine; if it is just slow, raise `timeout`")
    }

    /// As [`Engine::ask`], but gives nothing once `patience` has passed.
    #[expect(clippy::disallowed_methods, reason = "it fails a node, or ends a game on the clock")]
    fn ask_within(
        &mut self,
        patience: Duration,
        command: &str,
        answer: &str,
        context: &Context,
        mut hear: impl FnMut(&[&str]),
    ) -> Result<Option<String>, StageError> {
        self.send(command);
        let (start, mut printed) = (Instant::now(), 0);
        while start.elapsed() < patience {
            if context.monitor.interrupted() {
                return Err(StageError::Interrupted);
            }
            match self.output.recv_timeout(TICK) {
                Ok(Output::Line(line)) => {
                    printed += line.len();
                    let words = from_first_command(&line);
                    if words.first() == Some(&answer) {
                        return Ok(Some(words.get(1).copied().unwrap_or_default().to_owned()));
                    }
                    hear(&words);
                }
                Ok(Output::Complaint(line)) => {
                    printed += line.len();
                    if !line.trim().is_empty() {
                        self.last_complaint = Some(line);
                    }
                }
                Err(silence) => {
                    if silence == RecvTimeoutError::Disconnected {
                        thread::sleep(TICK);
                    }
                    if let Some(status) = self.process.try_wait()? {
                        return Err(self.failure(&format!("ended ({status}) before"), command));
                    }
                }
            }
            if printed > OUTPUT_LIMIT {
                return Err(self.failure("printed more than 4 MiB without", command));
            }
        }
        Ok(None)
    }

    fn failure(&self, what: &str, command: &str) -> StageError {
        let said = self.last_complaint.as_deref().map(|line| quoted(line.trim()));
        let said = said.map(|line| format!("; its last error was {line}")).unwrap_or_default();
        StageError::new(format!("the engine {} {what} answering `{command}`{said}", self.name))
            .with_hint("check that it is a UCI engine: start it and type `uci`")
    }
}

impl Drop for Engine {
    /// Gives the engine a moment to leave by itself; then [`Program`] kills what is left.
    fn drop(&mut self) {
        self.send("quit");
        for _ in 0..50 {
            if !matches!(self.process.try_wait(), Ok(None)) {
                break;
            }
            thread::sleep(Duration::from_millis(2));
        }
    }
}

fn forward(
    pipe: impl Read + Send + 'static,
    to: SyncSender<Output>,
    wrap: fn(String) -> Output,
) -> std::io::Result<()> {
    let copy = move || {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while pipe.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut line).is_ok_and(|n| n > 0)
            && to.send(wrap(String::from_utf8_lossy(&line).into_owned())).is_ok()
        {
            line.clear();
        }
    };
    thread::Builder::new().spawn(copy).map(drop)
}

/// A line's words. The protocol says to skip unknown words before a command.
fn from_first_command(line: &str) -> Vec<&str> {
    const COMMANDS: [&str; 6] = ["id", "uciok", "readyok", "bestmove", "info", "option"];
    line.split_ascii_whitespace().skip_while(|word| !COMMANDS.contains(word)).collect()
}

/// The number after `key` in an `info` line.
fn reported(words: &[&str], key: &str) -> Option<u64> {
    let words = words.strip_prefix(&["info"])?.split(|word| *word == "string").next()?;
    words.iter().skip_while(|word| **word != key).nth(1)?.parse().ok()
}

/// The scores that one search reported for its best line.
#[derive(Default)]
struct Scores {
    /// The latest, by the line's first move (if it was given) and by whether it is exact.
    by_move: BTreeMap<(Option<Move>, bool), i32>,
    latest: Option<i32>,
}

impl Scores {
    fn note(&mut self, words: &[&str], position: &Position) {
        // Whatever follows `string` is free text.
        let words = words.split(|word| *word == "string").next().unwrap_or_default();
        let after = |key: &str| words.iter().skip_while(|word| **word != key).nth(1).copied();
        let number = |key: &str| after(key).and_then(|word| word.parse::<i64>().ok());
        let best_line = number("multipv").is_none_or(|rank| rank == 1);
        if words.first() != Some(&"info") || !words.contains(&"score") || !best_line {
            return;
        }
        let centipawns = match (number("mate"), number("cp")) {
            (Some(1..), _) => MATE,
            (Some(_), _) => -MATE,
            (None, Some(score)) => score.clamp((-MATE).into(), MATE.into()) as i32,
            (None, None) => return,
        };
        let exact = !words.iter().any(|word| matches!(*word, "lowerbound" | "upperbound"));
        let first = after("pv").and_then(|text| position.parse_move(text).ok());
        self.by_move.insert((first, exact), centipawns);
        self.latest = Some(centipawns);
    }

    /// A search that runs out of nodes often ends on a mere bound, which is used only if the move
    /// never had an exact score.
    fn of(&self, best: Move) -> Option<i32> {
        let preferred = [(Some(best), true), (Some(best), false), (None, true)];
        preferred.iter().find_map(|key| self.by_move.get(key).copied()).or(self.latest)
    }
}
