//! `arbiter play`.

use std::path::{Path, PathBuf};

use arbiter_arena::{BUILT_IN_PLAYERS, LONGEST_NAME};
use arbiter_artifacts::Params;
use arbiter_models::Model;
use arbiter_stage::closest;
use serde_json::{Map, Value, json};

use super::anchors::Anchors;
use super::game::{Draft, Drawing, literal, validate};
use super::machine::find_device;
use crate::app::{App, OpenRun};
use crate::failure::{Failure, Outcome, exit};
use crate::print;

const PLAYERS: &str = "\
Players:
  model:RUN  the first trained model of a bundle, a run id or `latest`; or a .safetensors file
  material   mates if it can, and otherwise gains the most material in one move
  random     any legal move, each as likely
  builtin    a small search
  ENGINE     a UCI engine, by its name on PATH or by its path

Examples:
  arbiter play model:latest material --caption 'The student against the heuristic'
  arbiter play stockfish model:bundle --black-node 'fit[arm=gru,seed=29]' --nodes 100 --flip
  arbiter play stockfish builtin --clock 10 --increment 0.1 --out blitz";

/// Play one game, and write it as a bundle with its PGN, a replay, a GIF and a PNG
#[derive(clap::Args)]
#[command(after_help = PLAYERS)]
pub(crate) struct Play {
    /// Who has White
    white: String,
    /// Who has Black
    black: String,
    /// The node of White's model [default: the first trained model]
    #[arg(long, value_name = "N")]
    white_node: Option<String>,
    /// The same for Black
    #[arg(long, value_name = "N")]
    black_node: Option<String>,
    /// What the game calls White
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    white_name: Option<String>,
    /// The same for Black
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    black_name: Option<String>,
    #[command(flatten)]
    anchors: Anchors,
    /// Where models compute; `arbiter devices` lists the choices
    #[arg(long, default_value = "cpu", value_name = "D")]
    device: String,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    drawing: Drawing,
}

/// The arena's parameters of the same names. What is left out keeps the arena's default.
#[derive(clap::Args, serde::Serialize)]
#[command(next_help_heading = "The game")]
struct Terms {
    /// The position to start from
    #[arg(long, value_name = "FEN", visible_alias = "fen")]
    start: Option<String>,
    /// How many plies are drawn at random before the players choose
    #[arg(long, value_name = "N", default_value_t = 0)]
    opening_plies: usize,
    /// Leave the game unfinished after this many plies [default: 300]
    #[arg(long, value_name = "N")]
    plies: Option<usize>,
    /// Decides the opening, and the choices of `material` and `random` [default: 0]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Draw only at the fifth repetition or after 75 quiet moves, not at the third or after 50
    #[arg(long = "no-claims", action = clap::ArgAction::SetFalse)]
    claims: bool,
    /// The nodes that `builtin` searches for a move, and an engine off the clock [default: 2000]
    #[arg(long, value_name = "N")]
    nodes: Option<u32>,
    /// The same for Black, if it differs
    #[arg(long = "black-nodes", value_name = "N")]
    opponent_nodes: Option<u32>,
    /// Each side's time, such as 0.5, 90s or 3m; the game is then marked as not reproducible
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    clock: Option<f64>,
    /// What each move adds to the clock
    #[arg(long, value_name = "TIME", value_parser = seconds, requires = "clock")]
    increment: Option<f64>,
    /// How long an engine may take over an answer off the clock [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    timeout: Option<f64>,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    super::run::duration(text).map(|time| time.as_secs_f64())
}

/// What the command line says of one player.
struct Side<'a> {
    colour: &'static str,
    /// The arena's parameter for it.
    role: &'static str,
    word: &'a str,
    node: Option<&'a str>,
    name: Option<&'a str>,
}

/// The plan, and its stage `play`, as the players are added.
#[derive(Default)]
struct Seating {
    draft: Draft,
    ports: Map<String, Value>,
    params: Params,
    /// The runs that the models' files lie in, which stay open until the game is over.
    runs: Vec<OpenRun>,
}

impl Play {
    pub fn run(self, app: &App) -> Outcome {
        let mut seating = Seating::default();
        for (colour, role, word, node, name) in [
            ("white", "player", &self.white, &self.white_node, &self.white_name),
            ("black", "opponent", &self.black, &self.black_node, &self.black_name),
        ] {
            let side = Side { colour, role, word, node: node.as_deref(), name: name.as_deref() };
            self.seat(app, &side, &mut seating)?;
        }
        let Seating { mut draft, ports, mut params, runs } = seating;
        if runs.is_empty() && self.anchors.are_given() {
            return Err(Failure::call("no player comes from a run, so none can be expected")
                .hint("name a model by its bundle or its run id, as in model:bundle"));
        }
        draft.is_on_the_clock = self.terms.clock.is_some();
        let Value::Object(terms) = json!(self.terms) else { unreachable!("it is a struct") };
        params.extend(terms.into_iter().filter(|(_, value)| !value.is_null()));
        params.insert("games".to_owned(), 1.into());
        let kind = if ports.is_empty() { "arena.engines" } else { "arena.play" };
        validate(app, kind, &params, option)?;

        for value in params.values_mut() {
            *value = value.as_str().map_or_else(|| value.clone(), |text| literal(text).into());
        }
        params.extend(
            draft.programs.keys().map(|role| (role.clone(), json!(format!("${{{role}}}")))),
        );
        draft
            .stages
            .insert("play".to_owned(), json!({ "uses": kind, "in": ports, "with": params }));
        let blame = |cause: &str| Failure::new(exit::FAILED, cause.trim_start_matches("game 1: "));
        self.drawing.publish(app, draft, "play.games", find_device(&self.device)?, blame)
    }

    fn seat(&self, app: &App, side: &Side, seating: &mut Seating) -> Result<(), Failure> {
        let source = side.word.strip_prefix("model:").filter(|it| !it.is_empty()).map(Path::new);
        let file = source.filter(|it| it.extension().is_some_and(|it| it == "safetensors"));
        if side.node.is_some() && (source.is_none() || file.is_some()) {
            let message = format!("--{}-node is given, but that player is no run", side.colour);
            return Err(Failure::call(message).hint("name it as model:RUN"));
        }
        let usual_name = match (source, file) {
            (_, Some(file)) => Some(self.seat_checkpoint(side, file, seating)?),
            (Some(run), None) => Some(self.seat_trained(app, side, run, seating)?),
            (None, _) if BUILT_IN_PLAYERS.contains(&side.word) => None,
            (None, _) => {
                find_engine(side.word)?;
                seating.draft.programs.insert(side.role.to_owned(), side.word.to_owned());
                None
            }
        };
        let word = if source.is_some() { "model" } else { side.word };
        seating.params.insert(side.role.to_owned(), word.into());
        let usual_name = usual_name.map(|name| name.chars().take(LONGEST_NAME).collect());
        if let Some(name) = side.name.map(str::to_owned).or(usual_name) {
            seating.params.insert(format!("{}_name", side.role), name.into());
        }
        Ok(())
    }

    /// Seats a checkpoint of no known run, and gives its name.
    fn seat_checkpoint(
        &self,
        side: &Side,
        file: &Path,
        seating: &mut Seating,
    ) -> Result<String, Failure> {
        if self.anchors.are_given() {
            return Err(Failure::call("a checkpoint alone has no manifest to check it through")
                .hint("name its bundle or its run id instead"));
        }
        let name = print::path(file);
        can_play(
            &Model::read(file, &arbiter_models::families()).map_err(|error| error.at(&name))?,
            &name,
        )?;
        seating.wire(side.role.to_owned(), format!("{}.safetensors", side.colour), file.into());
        Ok(file.file_stem().unwrap_or_default().to_string_lossy().into_owned())
    }

    /// Seats a run's model with the temperature that was fitted for it, and gives its name.
    #[cfg(feature = "models")]
    fn seat_trained(
        &self,
        app: &App,
        side: &Side,
        source: &Path,
        seating: &mut Seating,
    ) -> Result<String, Failure> {
        let (colour, role) = (side.colour, side.role);
        self.drawing.spare(source)?;
        let run = self.anchors.open(app, source)?;
        let trained = run.trained(app, side.node)?;
        can_play(&trained.model, &trained.node.name)?;
        let checkpoint = run.file_to_publish(trained.checkpoint)?.to_owned();
        seating.wire(role.to_owned(), format!("{colour}.safetensors"), checkpoint);
        let calibration = trained.fitted(arbiter_chess::CALIBRATE, "tune_predictions");
        if let Some(metrics) = calibration.and_then(|node| node.outputs.get("metrics")) {
            let input = format!("{colour}-calibration.parquet");
            seating.wire(
                format!("{role}_calibration"),
                input,
                run.file_to_publish(metrics)?.to_owned(),
            );
        }
        let (name, file) = (trained.node.name.clone(), &trained.checkpoint.file);
        seating.draft.remarks.push(format!("The {colour} model is {file} of run {}.", run.id));
        drop(trained);
        seating.runs.push(run);
        Ok(name)
    }

    #[cfg(not(feature = "models"))]
    fn seat_trained(
        &self,
        _: &App,
        _: &Side,
        _: &Path,
        _: &mut Seating,
    ) -> Result<String, Failure> {
        Err(arbiter_models::without_burn().into())
    }
}

impl Seating {
    /// Makes a file an input of the plan, which the stage reads on `port`.
    fn wire(&mut self, port: String, input: String, file: PathBuf) {
        self.ports.insert(port, format!("inputs.{input}").into());
        self.draft.inputs.insert(input, file);
    }
}

fn can_play(model: &Model, name: &str) -> Result<(), Failure> {
    let refusal = || Failure::call(format!("the model `{name}` does not choose moves"));
    arbiter_students::chooses_moves(model).then_some(()).ok_or_else(refusal)
}

/// Any word that names no other player must name a program.
fn find_engine(word: &str) -> Result<(), Failure> {
    let is_model = ["model", "model:"].contains(&word);
    if !is_model && arbiter_engine::find_program(word).is_some() {
        return Ok(());
    }
    let hint = match closest(word, BUILT_IN_PLAYERS) {
        Some(near) => format!("did you mean `{near}`?"),
        None if word == "latest" || Path::new(word).is_dir() => format!("write model:{word}"),
        None => "write model:RUN, material, random, builtin, or an engine's name or path".into(),
    };
    Err(Failure::call(format!("`{word}` is neither a player nor a program")).hint(hint.as_str()))
}

/// What sets a parameter of the arena on the command line.
fn option(param: &str) -> String {
    match param.replace("player", "white").replace("opponent", "black") {
        side if side == "white" || side == "black" => side.to_uppercase(),
        name => format!("--{}", name.replace('_', "-")),
    }
}
