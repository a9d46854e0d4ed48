//! What `play` and `replay` share. Each writes a plan that ends in a replay, and runs it like any
//! other, so the result is an ordinary bundle.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arbiter_artifacts::table::Table;
use arbiter_artifacts::{Params, printable};
use arbiter_bundle::{Contents, Destination, Replace};
use arbiter_cli_core::{
    App, Display, Exporting, Failure, Outcome, Pages, all_cores, exit, lies_in, print,
};
use arbiter_engine::{Device, Project, RunOptions, RunProgress};
use arbiter_stage::StageError;
use arbiter_store::{Access, Store, StoredRun};
use serde_json::{Map, Value, json};

/// The stage that takes the game out of its record, and the stage that draws it.
const GAME: &str = "game";
const REPLAY: &str = "replay";

/// The files that are worth naming: what each is called, its stage and its port.
const FILES: [(&str, &str, &str); 5] = [
    ("record", "play", "games"),
    ("pgn", GAME, "game.pgn"),
    ("replay", REPLAY, "replay.html"),
    ("gif", REPLAY, "replay.gif"),
    ("png", REPLAY, "final.png"),
];

#[derive(clap::Args)]
#[command(next_help_heading = "The replay")]
pub(crate) struct Drawing {
    /// The bundle to write: a folder, or an archive [default: the first free of game, game-2, ...]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A heading for the page and the pictures
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<String>,
    /// A caption for the page and the pictures
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    caption: Option<String>,
    /// Put Black at the bottom
    #[arg(long)]
    flip: bool,
    #[command(flatten)]
    exporting: Exporting,
}

/// The first part of a plan, which leads to a table of games.
#[derive(Default)]
pub(crate) struct Draft {
    /// Sentences on where the players or the game come from.
    pub remarks: Vec<String>,
    /// The engines' names or paths, by param. The plan keeps only the names.
    pub programs: BTreeMap<String, String>,
    pub inputs: BTreeMap<String, PathBuf>,
    pub stages: Map<String, Value>,
    pub is_on_the_clock: bool,
}

/// A user's words as one line of a plan, in which `${` reads no param.
pub(crate) fn literal(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace("${", "$${")
}

/// Refuses the parameters that a kind would refuse, in terms of the options that set them.
pub(crate) fn validate(
    app: &App,
    kind: &str,
    params: &Params,
    option: impl Fn(&str) -> String,
) -> Result<(), Failure> {
    let kind = app.registry.get(kind).expect("the kind is built in");
    let Some(problem) = kind.configure(params).err().into_iter().flatten().next() else {
        return Ok(());
    };
    let reword = |text: String| {
        params.keys().fold(text, |text, name| text.replace(&format!("`{name}`"), &option(name)))
    };
    Err(Failure::call(reword(problem.message)).hint(problem.hint.map(reword).as_deref()))
}

impl Drawing {
    /// Refuses to write over, or into, the bundle that a model or a game is read from.
    pub fn spare(&self, source: &Path) -> Result<(), Failure> {
        if self.out.as_ref().is_some_and(|out| lies_in(out, source)) {
            let message = format!("--out would change {}, which is read", print::path(source));
            return Err(Failure::call(message).hint("name a place outside it"));
        }
        Ok(())
    }

    /// Draws the one game that `games` names in the draft. `blame` words a node's failure.
    pub fn publish(
        &self,
        app: &App,
        draft: Draft,
        games: &str,
        device: Device,
        blame: impl Fn(&str) -> Failure,
    ) -> Outcome {
        let out = self.destination(draft.is_on_the_clock)?;
        // The user's store is left alone: `latest` keeps its meaning, and a game on the clock is
        // played again each time.
        let scratch = tempfile::tempdir().map_err(StageError::from)?;
        let plan = scratch.path().join("plan.yaml");
        std::fs::write(&plan, self.plan(&draft, games)).map_err(StageError::from)?;
        let project = Project::load(&plan, &app.registry, draft.programs, draft.inputs)?;
        let store = Store::open(&scratch.path().join("store"), Access::Write, &|| {})?;

        let mut options = RunOptions::new(all_cores(), device);
        options.bundle = Some(out.clone());
        options.export = self.exporting.options();
        let display = Arc::new(Display::new(&project.graph));
        let observer: Arc<dyn RunProgress> = display.clone();
        let outcome =
            arbiter_engine::run(&project, &store, &Pages::of(&app.registry), &options, &observer);
        display.close();
        let outcome = outcome?;
        match (outcome.run, outcome.nodes.into_iter().find_map(|node| node.error)) {
            (Some((run, _)), _) => announce(app, &store, &run, &out),
            (None, Some(error)) => Err(blame(&error.message).hint(error.hint.as_deref())),
            (None, None) => Err(Failure::new(exit::INTERRUPTED, "interrupted")),
        }
    }

    /// The inputs are named as they lie in the bundle, so `arbiter run BUNDLE` runs it again.
    fn plan(&self, draft: &Draft, games: &str) -> String {
        let text = |given: &Option<String>| literal(given.as_deref().unwrap_or_default());
        let look =
            json!({ "title": text(&self.title), "note": text(&self.caption), "flip": self.flip });
        let mut stages = draft.stages.clone();
        stages.insert(GAME.to_owned(), json!({ "uses": "arena.game", "in": { "games": games } }));
        stages.insert(
            REPLAY.to_owned(),
            json!({ "uses": "report.replay", "in": { "plies": "game.plies" }, "with": look }),
        );
        let programs = draft.programs.iter().map(|(param, path)| (param, path.rsplit('/').next()));
        let inputs = draft.inputs.keys().map(|name| (name, format!("inputs/{name}")));
        let remarks =
            draft.remarks.join(" ") + " To step through the game, open outputs/replay/replay.html.";
        let plan = json!({
            "version": 1,
            "name": "game",
            "description": printable(remarks.trim_start()),
            "params": programs.collect::<BTreeMap<_, _>>(),
            "inputs": inputs.collect::<BTreeMap<_, _>>(),
            "stages": stages,
        });
        serde_yaml::to_string(&plan).expect("JSON can be written as YAML")
    }

    /// Without --out nothing is replaced. A game on the clock cannot be made again, so a place that
    /// cannot take its bundle is refused before the game.
    fn destination(&self, is_on_the_clock: bool) -> Result<PathBuf, Failure> {
        let Some(out) = &self.out else {
            let names = (2_u64..).map(|number| format!("game-{number}"));
            let mut paths = std::iter::once("game".to_owned()).chain(names).map(PathBuf::from);
            return Ok(paths.find(|it| it.symlink_metadata().is_err()).expect("some name is free"));
        };
        let overwrite = !is_on_the_clock || self.exporting.options().overwrite;
        Destination::survey(out)?
            .check(&mut Contents::default(), Replace { copies: &[], overwrite })?;
        Ok(out.clone())
    }
}

/// Prints how the game ended, and where its files are.
fn announce(app: &App, store: &Store, run: &StoredRun, out: &Path) -> Outcome {
    let manifest = run.manifest()?;
    let output = |stage, port: &str| manifest.node(stage)?.outputs.get(port);
    let plies = output(GAME, "plies").expect("the plan has the stage").artifact.digest;
    let plies = Table::read(&store.verified(plies)?).map_err(StageError::from)?;
    let first = |name| plies.get::<&str>(name).map(|cells| cells[0]).map_err(StageError::from);
    let [white, black, result, ending] =
        [first("white")?, first("black")?, first("result")?, first("ending")?];
    let on_the_clock = plies.get::<bool>("on_the_clock").map_err(StageError::from)?[0];
    // In an archive, a file is named by its place there.
    let folder = if out.is_dir() { out } else { Path::new("") };
    let files = FILES.iter().filter_map(|(name, stage, port)| {
        Some((*name, folder.join(&output(stage, port)?.file).to_string_lossy().into_owned()))
    });
    if app.json {
        print::json(&json!({
            "run": run.id(),
            "bundle": out.to_string_lossy(),
            "white": white,
            "black": black,
            "result": result,
            "ending": ending,
            "plies": plies.rows() - 1,
            "on_the_clock": on_the_clock,
            "files": files.collect::<BTreeMap<_, _>>(),
        }))?;
        return Ok(exit::SUCCESS);
    }
    let caution = if on_the_clock { " Played on the clock: not reproducible." } else { "" };
    let bundle = print::shell_word(&print::path(out));
    let rows = [
        ("white", white.to_owned()),
        ("black", black.to_owned()),
        ("result", format!("{result}  {ending}{caution}")),
        ("plies", (plies.rows() - 1).to_string()),
    ];
    let audit = ("audit", format!("{} audit {bundle} --expect {}", print::program(), run.id()));
    let rows = rows.into_iter().chain(files).chain([audit]);
    print::message("");
    print::line(&print::rows(&Vec::from_iter(rows.map(|(name, it)| vec![name.to_owned(), it]))))?;
    Ok(exit::SUCCESS)
}
