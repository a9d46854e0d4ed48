//! `arbiter play`.

use std::path::{Path, PathBuf};

use arbiter_arena::{BUILT_IN_PLAYERS, LONGEST_NAME};
use arbiter_artifacts::Params;
use arbiter_cli_core::{Anchors, App, Failure, OpenRun, Outcome, exit, find_device, print};
use arbiter_learn::Model;
use arbiter_stage::closest;
use serde_json::{Map, Value, json};

use crate::game::{Draft, Drawing, literal, validate};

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
    options: MatchOptions,
    #[command(flatten)]
    drawing: Drawing,
}

/// The arena's parameters of the same names. What is left out keeps the arena's default.
#[derive(clap::Args, serde::Serialize)]
#[command(next_help_heading = "The game")]
struct MatchOptions {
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
    arbiter_cli_core::duration(text).map(|time| time.as_secs_f64())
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
struct MatchPlan {
    draft: Draft,
    ports: Map<String, Value>,
    params: Params,
    /// The runs that the models' files lie in, which stay open until the game is over.
    runs: Vec<OpenRun>,
}

impl Play {
    pub fn run(self, app: &App) -> Outcome {
        let mut plan = MatchPlan::default();
        for (colour, role, word, node, name) in [
            ("white", "player", &self.white, &self.white_node, &self.white_name),
            ("black", "opponent", &self.black, &self.black_node, &self.black_name),
        ] {
            let side = Side { colour, role, word, node: node.as_deref(), name: name.as_deref() };
            self.add_player(app, &side, &mut plan)?;
        }
        let MatchPlan { mut draft, ports, mut params, runs } = plan;
        if runs.is_empty() && self.anchors.are_given() {
            return Err(Failure::call("no player comes from a run, so none can be expected")
                .hint("name a model by its bundle or its run id, as in model:bundle"));
        }
        draft.is_on_the_clock = self.options.clock.is_some();
        let Value::Object(options) = json!(self.options) else { unreachable!("it is a struct") };
        params.extend(options.into_iter().filter(|(_, value)| !value.is_null()));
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

    fn add_player(&self, app: &App, side: &Side, plan: &mut MatchPlan) -> Result<(), Failure> {
        let source = side.word.strip_prefix("model:").filter(|it| !it.is_empty()).map(Path::new);
        let file = source.filter(|it| it.extension().is_some_and(|it| it == "safetensors"));
        if side.node.is_some() && (source.is_none() || file.is_some()) {
            let message = format!("--{}-node is given, but that player is no run", side.colour);
            return Err(Failure::call(message).hint("name it as model:RUN"));
        }
        let usual_name = match (source, file) {
            (_, Some(file)) => Some(self.add_checkpoint(app, side, file, plan)?),
            (Some(run), None) => Some(self.add_trained(app, side, run, plan)?),
            (None, _) if BUILT_IN_PLAYERS.contains(&side.word) => None,
            (None, _) => {
                find_engine(side.word)?;
                plan.draft.programs.insert(side.role.to_owned(), side.word.to_owned());
                None
            }
        };
        let word = if source.is_some() { "model" } else { side.word };
        plan.params.insert(side.role.to_owned(), word.into());
        let usual_name = usual_name.map(|name| name.chars().take(LONGEST_NAME).collect());
        if let Some(name) = side.name.map(str::to_owned).or(usual_name) {
            plan.params.insert(format!("{}_name", side.role), name.into());
        }
        Ok(())
    }

    /// Adds a checkpoint of no known run, and gives its name.
    fn add_checkpoint(
        &self,
        app: &App,
        side: &Side,
        file: &Path,
        plan: &mut MatchPlan,
    ) -> Result<String, Failure> {
        if self.anchors.are_given() {
            return Err(Failure::call("a checkpoint alone has no manifest to check it through")
                .hint("name its bundle or its run id instead"));
        }
        let name = print::path(file);
        can_play(&Model::read(file, &app.families).map_err(|error| error.at(&name))?, &name)?;
        plan.wire(side.role.to_owned(), format!("{}.safetensors", side.colour), file.into());
        Ok(file.file_stem().unwrap_or_default().to_string_lossy().into_owned())
    }

    /// Adds a run's model with the temperature that was fitted for it, and gives its name.
    fn add_trained(
        &self,
        app: &App,
        side: &Side,
        source: &Path,
        plan: &mut MatchPlan,
    ) -> Result<String, Failure> {
        let (colour, role) = (side.colour, side.role);
        if arbiter_learn::WITHOUT_BURN.is_some() {
            return Err(arbiter_learn::without_burn().into());
        }
        self.drawing.spare(source)?;
        let run = self.anchors.open(app, source)?;
        let trained = run.trained(app, side.node)?;
        can_play(&trained.model, &trained.node.name)?;
        let checkpoint = run.file_to_publish(trained.checkpoint)?.to_owned();
        plan.wire(role.to_owned(), format!("{colour}.safetensors"), checkpoint);
        let calibration = trained.fitted(arbiter_chess::CALIBRATE, "tune_predictions");
        if let Some(metrics) = calibration.and_then(|node| node.outputs.get("metrics")) {
            let input = format!("{colour}-calibration.parquet");
            plan.wire(
                format!("{role}_calibration"),
                input,
                run.file_to_publish(metrics)?.to_owned(),
            );
        }
        let (name, file) = (trained.node.name.clone(), &trained.checkpoint.file);
        plan.draft.remarks.push(format!("The {colour} model is {file} of run {}.", run.id));
        drop(trained);
        plan.runs.push(run);
        Ok(name)
    }
}

impl MatchPlan {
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
