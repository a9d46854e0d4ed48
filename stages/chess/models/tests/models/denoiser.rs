//! Denoisers have their sizes, learn their rows, and draw samples that depend on seed and index.

use arbiter_models::denoiser::Denoiser;
use arbiter_models::{Architecture, Model, count_parameters};
use arbiter_testkit::{Lab, Node};
use serde_json::{Value, json};

use crate::fixtures::lab;

const BOARD: &str = "model.denoiser";
const TRANSFORMER: &str = "model.diffusion_transformer";

fn board(lab: &Lab, noise: &str) -> Node {
    let sizes = json!({ "noise": noise, "width": 16, "blocks": 1, "spread": 8, "hidden": 16, "overview": 16 });
    lab.node(BOARD, sizes).run()
}

fn transformer(lab: &Lab) -> Node {
    lab.node(TRANSFORMER, json!({ "width": 16, "layers": 1, "heads": 2, "timesteps": 20 })).run()
}

#[test]
fn the_transformer_is_by_default_the_published_one() {
    let header = json!({ "network": "transformer" });
    let architecture: Denoiser = serde_json::from_value(header).unwrap();
    assert_eq!(count_parameters(&architecture.declared()), 31_001_751);
}

#[test]
fn both_kinds_of_noise_start_from_the_same_tensors() {
    let lab = lab();
    let [masked, uniform] =
        ["masked", "uniform"].map(|noise| board(&lab, noise).checkpoint("checkpoint"));
    assert!(masked.tensors == uniform.tensors && masked.header != uniform.header);
}

#[test]
fn impossible_sizes_are_refused_in_a_plan_and_in_a_checkpoint() {
    let refusal =
        |kind, params: Value| lab().configure(kind, params).err().unwrap().remove(0).message;
    assert!(refusal(TRANSFORMER, json!({ "width": 48 })).contains("16 heads an even share"));
    assert!(refusal(TRANSFORMER, json!({ "heads": 0 })).contains("from 1 to 64"));
    assert!(refusal(TRANSFORMER, json!({ "width": 2048 })).contains("the most is 250000000"));
    assert!(refusal("sample", json!({ "steps": 0 })).contains("`steps` must be"));
    assert!(refusal("sample", json!({ "temperature": 0 })).contains("`temperature` must be"));
    assert!(refusal("sample", json!({ "doubt": 2 })).contains("`doubt` must be"));
    assert!(refusal("sample", json!({ "min_probability": 0.1 })).contains("to 0.005"));
    let unmasked = json!({ "noise": "uniform", "potentials": true });
    assert!(refusal(BOARD, unmasked).contains("needs masked noise"));

    let lab = lab();
    let model = transformer(&lab);
    model.edit_checkpoint("checkpoint", |it| it.header.architecture["layers"] = json!(1_u64 << 40));
    let error =
        Model::read(model.path("checkpoint"), &arbiter_models::families()).unwrap_err().to_string();
    assert!(error.contains("`layers` must be from 1 to 64"), "{error}");
}

#[cfg(feature = "models")]
mod running {
    use crate::fixtures::Models;
    use std::path::PathBuf;

    use arbiter_artifacts::table::Table;
    use arbiter_diffusion::{GamePhase, Sample, Tokens};
    use arbiter_models::denoiser::{Sampler, Sampling};
    use arbiter_models::{Compute, Network, Weights};
    use arbiter_stage::Comparison;

    use super::*;

    const OPENING: &str = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1";
    const ENDGAME: &str = "8/8/4k3/8/8/3K4/6P1/8 b - - 3 60";

    fn rows(lab: &Lab, tokens: &[Tokens]) -> PathBuf {
        let path = lab.fresh();
        Table::new([("tokens", Tokens::column(tokens))]).unwrap().write(&path).unwrap();
        path
    }

    /// Trains on three openings for each endgame.
    fn trained(lab: &Lab, model: &Node, steps: u64) -> Node {
        let tokens = [OPENING, OPENING, OPENING, ENDGAME]
            .map(|fen| arbiter_diffusion::tokenize(fen).unwrap());
        let options =
            json!({ "steps": steps, "batch": 8, "lr": 0.03, "decay": "linear", "clip": 1 });
        lab.training(model, &rows(lab, &tokens.repeat(2)), options).run()
    }

    fn sampling(lab: &Lab, model: &Node, params: Value) -> Node {
        lab.node("sample", params).reading("model", model.path("checkpoint"))
    }

    fn samples(node: &Node) -> Vec<Sample> {
        Sample::from_table(&node.table("samples")).unwrap()
    }

    fn count(samples: &[Sample], fen: &str) -> usize {
        samples.iter().filter(|sample| sample.tokens.fen() == fen).count()
    }

    #[test]
    fn a_denoiser_draws_what_it_learned_as_often_as_it_saw_it_or_when_asked() {
        let lab = lab();
        for noise in ["masked", "uniform"] {
            let fit = trained(&lab, &board(&lab, noise), 250);
            let params = json!({ "count": 64, "steps": 18, "temperature": 0.5 });
            let free = samples(&sampling(&lab, &fit, params).run());
            let (openings, endgames) = (count(&free, OPENING), count(&free, ENDGAME));
            // Three standard deviations of the binomial distribution.
            assert!(
                openings + endgames >= 58 && endgames.abs_diff(16) <= 10,
                "{openings} {endgames}"
            );
            let params =
                json!({ "count": 16, "steps": 18, "phases": ["endgame"], "temperature": 0.5 });
            let asked = samples(&sampling(&lab, &fit, params).run());
            assert!(count(&asked, ENDGAME) >= 14 && asked[0].asked == Some(GamePhase::Endgame));
        }
    }

    fn with_potentials(lab: &Lab) -> Node {
        let sizes = json!({ "potentials": true, "width": 8, "blocks": 1, "spread": 8, "hidden": 8, "overview": 16 });
        lab.node(BOARD, sizes).run()
    }

    #[test]
    fn a_denoiser_that_flips_the_board_for_black_draws_it_the_right_way_up() {
        const BLACK: &str = "3k4/8/8/8/8/8/4P3/R3K3 b Q - 0 29";
        let lab = lab();
        let data = rows(&lab, &[arbiter_diffusion::tokenize(BLACK).unwrap(); 4]);
        let options = json!({ "steps": 500, "batch": 4, "lr": 0.02, "decay": "linear", "clip": 1 });
        let fit = lab.training(&with_potentials(&lab), &data, options).run();
        let params = json!({ "count": 32, "steps": 73, "temperature": 0.5 });
        let right = count(&samples(&sampling(&lab, &fit, params).run()), BLACK);
        assert!(right >= 28, "{right}");
    }

    #[test]
    fn a_symbol_below_the_least_probability_is_never_drawn() {
        let lab = lab();
        let fit = trained(&lab, &board(&lab, "masked"), 250);
        // At this temperature, each of the 149 move numbers that it never saw is rare but possible.
        let unseen_move_numbers = |least: Option<f64>| {
            let params =
                json!({ "count": 200, "steps": 2, "temperature": 2, "min_probability": least });
            let drawn = samples(&sampling(&lab, &fit, params).run());
            drawn.iter().filter(|it| ![1, 60].contains(&it.tokens.0[Tokens::MOVE_NUMBER])).count()
        };
        let (plain, truncated) = (unseen_move_numbers(None), unseen_move_numbers(Some(0.005)));
        assert!(plain > 0 && truncated == 0, "{plain} {truncated}");
    }

    #[test]
    fn the_transformers_loss_falls_and_is_cross_entropy_plus_a_hundredth_of_the_bound() {
        let lab = lab();
        let log = trained(&lab, &transformer(&lab), 30).table("log");
        let [loss, entropy, bound] =
            ["loss", "cross_entropy", "bound"].map(|name| log.get::<f32>(name).unwrap());
        assert!(loss[29] < 0.5 * loss[0], "{loss:?}");
        for step in 0..30 {
            assert!(
                bound[step] > 0.0 && (entropy[step] + 0.01 * bound[step] - loss[step]).abs() < 1e-5
            );
        }
    }

    /// Its output layer is zero, so its logits are the one-hot input. With two timesteps the
    /// expected losses follow from 151 × 151 matrices, here worked out with NumPy.
    #[test]
    fn an_untrained_transformer_has_the_losses_of_its_one_hot_input() {
        let lab = lab();
        let sizes = json!({ "width": 2, "layers": 1, "heads": 1, "timesteps": 2 });
        let model = Model::read(
            lab.node(TRANSFORMER, sizes).run().path("checkpoint"),
            &arbiter_models::families(),
        )
        .unwrap();
        let denoiser: &Denoiser = model.architecture().unwrap();
        let (network, compute) = (denoiser.network(), Compute::new("cpu", 1).unwrap());
        let weights =
            Weights::load(network.tensors(), &model.checkpoint.tensors, compute.device()).unwrap();
        let loss = network
            .loss(&weights.inference(), &[&arbiter_diffusion::tokenize(OPENING).unwrap(); 256]);
        let [entropy, bound] = [0, 1].map(|part| loss.parts[part].clone().into_scalar::<f32>());
        assert!(
            (entropy - 4.673).abs() < 0.07 && (bound - 3.629).abs() < 0.14,
            "{entropy} {bound}"
        );
    }

    #[test]
    fn a_sample_depends_on_its_seed_and_index_and_not_on_its_company() {
        let lab = lab();
        for (model, steps) in [
            (board(&lab, "masked"), 80),
            (trained(&lab, &with_potentials(&lab), 3), 73),
            (board(&lab, "uniform"), 5),
            (transformer(&lab), 3),
        ] {
            let draw = |count: usize, seed: u64, cores| {
                let node =
                    sampling(&lab, &model, json!({ "count": count, "seed": seed, "steps": steps }));
                samples(&node.with(|context| context.cores = cores).run())
            };
            let many = draw(19, 5, 2);
            assert!(
                draw(2, 5, 1) == many[..2] && draw(1, 6, 1)[0] != many[0] && many[0] != many[16]
            );
            let options = Sampling { seed: 5, steps: Some(steps), ..Sampling::default() };
            let model = Model::read(model.path("checkpoint"), &arbiter_models::families()).unwrap();
            let sampler = Sampler::new(&model, &options, Compute::new("cpu", 1).unwrap()).unwrap();
            assert_eq!(sampler.draw(15..18).unwrap(), many[15..18]);
        }
    }

    #[test]
    fn guidance_touches_only_samples_that_are_asked_for_a_phase() {
        let lab = lab();
        let fit = trained(&lab, &board(&lab, "masked"), 5);
        let draw = |count: usize, phases: Value, guidance: u8| {
            let params =
                json!({ "count": count, "steps": 9, "phases": phases, "guidance": guidance });
            samples(&sampling(&lab, &fit, params).run())
        };
        assert_eq!(draw(4, json!([]), 0), draw(4, json!([]), 10));
        let guided = draw(4, json!(["endgame"]), 10);
        assert_ne!(guided, draw(4, json!(["endgame"]), 0));
        assert_eq!(guided[..1], draw(1, json!(["endgame"]), 10));
    }

    #[test]
    fn the_strip_goes_from_masks_to_the_first_sample() {
        let lab = lab();
        let node = sampling(&lab, &board(&lab, "masked"), json!({ "count": 2, "steps": 9 })).run();
        let strip = node.table("strip");
        let masks = |fen: &String| fen.split(' ').next().unwrap().matches('?').count();
        let masks: Vec<_> = strip.get::<String>("fen").unwrap().iter().map(masks).collect();
        assert_eq!(masks, [64, 56, 48, 40, 32, 24, 16, 8, 0, 0]);
    }

    #[test]
    fn one_swapped_sample_is_a_finding_and_a_dropped_one_needs_no_rerun() {
        let lab = lab();
        let model = board(&lab, "masked");
        let [forged, honest] =
            [(); 2].map(|()| sampling(&lab, &model, json!({ "count": 4, "steps": 2 })).run());
        assert_eq!(forged.compare("samples", &honest), Comparison::SameValues);
        let mut rows = samples(&forged);
        rows[2].tokens = arbiter_diffusion::tokenize(OPENING).unwrap();
        Sample::to_table(&rows).unwrap().write(forged.path("samples")).unwrap();
        let finding = "1 of 4 samples are not what the model draws; the first is sample 2";
        assert_eq!(forged.compare("samples", &honest), Comparison::Differs(finding.to_owned()));
        Sample::to_table(&rows[..3]).unwrap().write(forged.path("samples")).unwrap();
        assert_eq!(forged.violations(), ["`samples` has 3 rows, not 4"]);
    }

    #[test]
    fn what_a_model_cannot_do_is_said() {
        let lab = lab();
        let model = transformer(&lab);
        let failure = |model: &Node, params| sampling(&lab, model, params).failure();
        assert!(failure(&model, json!({ "phases": ["opening"] })).contains("not conditioned"));
        assert!(failure(&model, json!({ "steps": 21 })).contains("only 20 timesteps"));
        assert!(failure(&lab.student("gru", 0), json!({})).contains("does not generate positions"));
        let foreign = rows(&lab, &[Tokens([13; 72])]);
        assert!(lab.prediction(&model, &foreign).failure().contains("no predictions"));
        let training = lab.training(&board(&lab, "masked"), &foreign, json!({ "steps": 1 }));
        assert!(training.failure().contains("its place cannot hold"));
    }
}
