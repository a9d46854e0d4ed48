//! Draws and prints positions.

use arbiter_cli_core::{App, Failure, Outcome, all_cores, exit, find_device, print};
use arbiter_denoiser::{Sampler, Sampling};
use arbiter_diffusion::rules::Reading;
use arbiter_learn::Compute;
use serde_json::json;

use crate::sample::Sample;

/// The positions that one core draws before any is printed.
const TOGETHER: u64 = 32;
/// The invalid positions in a row after which `--valid-only` gives up.
const PATIENCE: u64 = 200;

pub fn draw(args: &Sample, app: &App) -> Outcome {
    let run = args.anchors.open(app, &args.run)?;
    let trained = run.trained(app, args.node.as_deref())?;
    let planned = Sampling::of_run(&run.manifest, trained.checkpoint)?;
    let (seed, phases) = (args.seed, Vec::from_iter(args.phase));
    let options = Sampling { seed, phases, steps: args.steps.or(planned.steps), ..planned };
    let cores = all_cores();
    let compute = Compute::new(&find_device(&args.device)?.name, cores)?;
    let sampler = Sampler::new(&trained.model, &options, compute)?;

    let (mut drawn, mut printed, mut misses) = (0, 0, 0);
    while printed < args.count {
        let wanted = (args.count - printed).max(misses).min(TOGETHER * cores as u64);
        for sample in sampler.draw(drawn..drawn + wanted)? {
            let (index, fen) = (drawn, sample.tokens.fen());
            drawn += 1;
            if args.valid_only && !Reading::Strict.accepts(&sample.tokens) {
                misses += 1;
                if misses == PATIENCE {
                    return Err(gave_up(args, printed));
                }
                continue;
            }
            let line = json!({ "index": index, "fen": fen, "asked": sample.asked });
            print::line(&if app.json { line.to_string() } else { fen })?;
            (printed, misses) = (printed + 1, 0);
            if printed == args.count {
                break;
            }
        }
    }
    if args.valid_only {
        print::message(&format!("kept {printed} of {drawn} drawn"));
    }
    Ok(exit::SUCCESS)
}

fn gave_up(args: &Sample, printed: u64) -> Failure {
    let found = format!("found {printed} of {} valid positions", args.count);
    Failure::new(exit::FAILED, format!("{found}, and then {PATIENCE} invalid ones in a row"))
        .hint("train the model for longer, or leave out --valid-only to see what it draws")
}
