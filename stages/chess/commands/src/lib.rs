//! What chess adds to the `arbiter` command: its kinds, models and plans, the commands `play`,
//! `replay` and `sample`, and positions as questions for `predict`.

// Without burn, the options of `predict` and `sample` are never read.
#![cfg_attr(not(feature = "models"), allow(dead_code))]

mod game;
mod play;
mod predict;
mod replay;
#[cfg(feature = "models")]
mod run;
#[cfg(not(feature = "models"))]
mod run {
    use arbiter_cli_core::{App, Loaded, Outcome};

    pub fn answer(_: &crate::predict::Questions, _: Loaded) -> Outcome {
        Err(arbiter_learn::without_burn().into())
    }

    pub fn draw(_: &crate::sample::Sample, _: &App) -> Outcome {
        Err(arbiter_learn::without_burn().into())
    }
}
mod sample;

use arbiter_cli_core::{App, Extension, Outcome, Predict, parse};
use clap::{ArgMatches, Args};
use play::Play;
use predict::Questions;
use replay::Replay;
use sample::Sample;

/// All of chess, for `arbiter_cli_core::main`.
pub fn extension() -> Extension {
    let kinds = [
        arbiter_chess::kinds(),
        arbiter_students::kinds(),
        arbiter_themes::kinds(),
        arbiter_denoiser::kinds(),
        arbiter_diffusion::kinds(),
        arbiter_arena::kinds(),
        arbiter_boards::kinds(),
    ];
    let families = arbiter_students::families().into_iter().chain(arbiter_themes::families());
    Extension {
        kinds: kinds.into_iter().flatten().collect(),
        families: families.chain(arbiter_denoiser::families()).collect(),
        examples: arbiter_plans::CHESS,
        augment,
        run,
    }
}

fn augment(arbiter: clap::Command) -> clap::Command {
    let predict = arbiter.find_subcommand("predict").expect("it is a general command");
    let place = predict.get_display_order();
    let named = |name| clap::Command::new(name).display_order(place);
    arbiter
        .mut_subcommand("predict", Questions::augment_args)
        .subcommand(Play::augment_args(named("play")))
        .subcommand(Replay::augment_args(named("replay")))
        .subcommand(Sample::augment_args(named("sample")))
}

fn run(matches: &ArgMatches, app: &App) -> Option<Outcome> {
    Some(match matches.subcommand()? {
        ("play", matches) => parse::<Play>(matches).run(app),
        ("replay", matches) => parse::<Replay>(matches).run(app),
        ("sample", matches) => run::draw(&parse(matches), app),
        ("predict", matches) if !matches.contains_id("table") => {
            parse::<Predict>(matches).ask(app, |model| run::answer(&parse(matches), model))
        }
        _ => return None,
    })
}
