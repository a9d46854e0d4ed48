//! `arbiter sample`.

use std::path::PathBuf;

use arbiter_cli_core::Anchors;
use arbiter_diffusion::GamePhase;

const EXAMPLES: &str = "\
Each line is one FEN, just as the model drew it: unless --valid-only is given, some will not be
valid positions. With --json a line is an object with `index`, `fen` and the phase `asked`.

The sampler is set as in the run's plan, and a position depends on the seed and its index alone.

Examples:
  arbiter sample latest -n 10
  arbiter sample bundle/ -n 100 --seed 7 --phase endgame --valid-only
  arbiter sample latest --node 'fit[arm=uniform]' -n 10 --steps 500";

/// Draw chess positions from a trained denoiser
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Sample {
    /// A run's id, `latest`, or a bundle
    pub run: PathBuf,
    /// The model's node, or `NODE.step_64` for a kept checkpoint [default: the first trained model]
    #[arg(long, value_name = "N")]
    pub node: Option<String>,
    /// How many positions to print
    #[arg(short = 'n', long)]
    pub count: u64,
    /// Decides every draw
    #[arg(long, default_value_t = 0, value_name = "S")]
    pub seed: u64,
    /// Ask for a phase of the game: opening, middlegame or endgame
    #[arg(long, value_name = "P")]
    pub phase: Option<GamePhase>,
    /// How often the network is run for each position [default: as in the plan]
    #[arg(long, value_name = "K")]
    pub steps: Option<usize>,
    /// Print only strictly valid positions, and give up after 200 invalid ones in a row
    #[arg(long)]
    pub valid_only: bool,
    #[command(flatten)]
    pub anchors: Anchors,
    /// Where to compute; `arbiter devices` lists the choices
    #[arg(long, default_value = "cpu", value_name = "D")]
    pub device: String,
}
