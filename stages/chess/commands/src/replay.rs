//! `arbiter replay`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use arbiter_artifacts::Params;
use arbiter_artifacts::manifest::{Manifest, Node};
use arbiter_bundle::{BundleError, Contents};
use arbiter_cli_core::{Anchors, App, Failure, Outcome, find_device, print};
use arbiter_stage::{StageError, closest};

use crate::game::{Draft, Drawing, validate};

const EXAMPLES: &str = "Examples:
  arbiter replay latest --game 17 --caption 'A knight fork at move 23'
  arbiter replay bundle --node 'match[seed=29]' --game 4 --flip --out fourth
  arbiter replay opera.pgn --title 'Paris, 1858'";

/// Draw a stored game as a bundle with its PGN, a replay, a GIF and a PNG
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Replay {
    /// A run's id, `latest`, a bundle, a table of games, or a PGN file
    source: PathBuf,
    /// The node that holds the games [default: the first that does]
    #[arg(long, value_name = "N")]
    node: Option<String>,
    /// The game's place in the match or the file
    #[arg(long, value_name = "NUMBER", default_value = "1")]
    game: NonZeroUsize,
    /// The PGN file's encoding, such as windows-1252 [default: UTF-8, or its byte order mark's]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    #[command(flatten)]
    anchors: Anchors,
    #[command(flatten)]
    drawing: Drawing,
}

impl Replay {
    pub fn run(self, app: &App) -> Outcome {
        let number = self.game.get();
        let encoding = self.encoding.as_deref();
        let params = [("game".to_owned(), number.into()), ("encoding".to_owned(), encoding.into())];
        validate(app, "arena.game", &Params::from(params), |name| format!("--{name}"))?;
        self.drawing.spare(&self.source)?;
        let run = self.is_run()?.then(|| self.anchors.open(app, &self.source)).transpose()?;
        let mut draft = Draft::default();
        let (place, file) = match &run {
            Some(run) => {
                let (node, port) = games_in(&run.manifest, self.node.as_deref())?;
                let output = &node.outputs[port];
                draft.remarks.push(format!("Game {number} in {} of run {}.", output.file, run.id));
                (node.name.clone(), run.file_to_publish(output)?)
            }
            None => (print::path(&self.source), self.source.as_path()),
        };
        // The bundle holds its input, so that is this game alone.
        let scratch = tempfile::tempdir().map_err(StageError::from)?;
        let game = scratch.path().join("game");
        arbiter_arena::copy_game(file, number, encoding, &game)
            .map_err(|error| error.at(&place))?;
        draft.inputs.insert("games".to_owned(), game);
        let blame = |cause: &str| Failure::call(cause.replacen("`games`", &place, 1));
        self.drawing.publish(app, draft, "inputs.games", find_device("cpu")?, blame)
    }

    /// Whether the source is a run or a bundle, as opposed to a file of games.
    fn is_run(&self) -> Result<bool, Failure> {
        let source: &Path = &self.source;
        if !source.exists() && source.extension().is_some() {
            return Err(Failure::call(format!("there is no file {}", print::path(source))));
        }
        // A compressed PGN would pass for a broken archive.
        let is_pgn =
            source.to_string_lossy().to_lowercase().rsplit('.').take(2).any(|it| it == "pgn");
        let is_loose = source.is_file()
            && (is_pgn || matches!(Contents::open(source), Err(BundleError::NotABundle { .. })));
        if is_loose && (self.node.is_some() || self.anchors.are_given()) {
            return Err(Failure::call(format!("{} is no bundle", print::path(source)))
                .hint("--node, --expect and --expect-lock are for runs and bundles"));
        }
        Ok(!is_loose)
    }
}

/// The node that `name` means among those that hold games, and its port. A stage means its first.
fn games_in<'a>(
    manifest: &'a Manifest,
    name: Option<&str>,
) -> Result<(&'a Node, &'static str), Failure> {
    let holders = || {
        manifest.nodes.iter().filter_map(|node| {
            let port = match node.recipe.kind.as_str() {
                "arena.play" | "arena.engines" => "games",
                "arena.game" => "game.pgn",
                _ => return None,
            };
            node.outputs.contains_key(port).then_some((node, port))
        })
    };
    let Some(first) = holders().next() else {
        return Err(Failure::call("the run holds no games")
            .hint("give a run whose plan uses `arena.play` or `arena.engines`"));
    };
    let Some(name) = name else { return Ok(first) };
    let compact = |name: &str| name.split_whitespace().collect::<String>();
    let found =
        holders().find(|(node, _)| compact(&node.name) == compact(name) || node.stage == name);
    found.ok_or_else(|| {
        let hint = match closest(name, holders().map(|(node, _)| node.name.as_str())) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("the first that does is `{}`", first.0.name),
        };
        Failure::call(format!("no node `{name}` holds games")).hint(hint.as_str())
    })
}
