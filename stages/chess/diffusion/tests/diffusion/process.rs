//! The closed forms agree with explicit transition matrices, and the samplers recover a known
//! distribution from a denoiser that knows it.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use arbiter_diffusion::process::{Guess, Guide, MASK, Masked, Posterior, Process, Route, Uniform};
use arbiter_stage::Stream;

type Matrix = Vec<Vec<f64>>;

fn matrix(size: usize, entry: impl Fn(usize, usize) -> f64) -> Matrix {
    (0..size).map(|from| (0..size).map(|to| entry(from, to)).collect()).collect()
}

/// The product of the one-step matrices from `earlier` to `time`.
fn over(earlier: usize, time: usize, step: impl Fn(usize) -> Matrix) -> Matrix {
    let size = step(1).len();
    let times = |left: Matrix, right: Matrix| {
        matrix(size, |from, to| (0..size).map(|via| left[from][via] * right[via][to]).sum())
    };
    (earlier + 1..=time).map(step).fold(matrix(size, |from, to| f64::from(from == to)), times)
}

/// The published process's matrix for step `time` of 1,000, on five symbols.
fn uniform_step(time: usize) -> Matrix {
    let kept = |time: usize| libm::cos((time as f64 / 1000.0 + 0.008) / 1.008 * PI / 2.0);
    let beta = (1.0 - kept(time) / kept(time - 1)).min(0.999);
    matrix(5, |from, to| if from == to { 1.0 - 4.0 * beta / 5.0 } else { beta / 5.0 })
}

fn normalised(weights: impl Iterator<Item = f64>) -> Vec<f64> {
    let weights: Vec<f64> = weights.collect();
    weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

#[test]
fn uniform_corruption_follows_the_product_of_the_matrices() {
    let (process, mut stream) = (Uniform::new(1000, vec![5; 20_000]), Stream::new(0, "test", 0));
    for time in [1, 2, 400, 999, 1000] {
        let expected = &over(0, time, uniform_step)[3];
        let closed = (0..5).map(|symbol| process.likelihood(0, time, symbol == 3));
        assert_close(&Vec::from_iter(closed), expected, 1e-12);
        let noisy = process.corrupt(&[3; 20_000], time, &mut stream);
        let counts = (0..5).map(|symbol| noisy.iter().filter(|it| **it == symbol).count() as f64);
        assert_close(&normalised(counts), expected, 0.012);
    }
}

#[test]
fn uniform_posteriors_follow_bayes_rule_on_the_matrices() {
    let process = Uniform::new(1000, vec![5]);
    let guess = [0.5, 0.125, 0.0, 0.25, 0.125];
    for (earlier, time) in [(1, 2), (499, 500), (999, 1000), (100, 700)] {
        let (before, between) = (over(0, earlier, uniform_step), over(earlier, time, uniform_step));
        for noisy in 0..5 {
            let reverse = process.reverse(0, noisy, time, earlier);
            let noisy = usize::from(noisy);
            let joint = |clean: usize, via: usize| before[clean][via] * between[via][noisy];
            let truth = |clean| normalised((0..5).map(|via| joint(clean, via)));
            for clean in 0..5 {
                assert_close(&reverse.truth(clean as u8), &truth(clean), 1e-9);
            }
            let mean = |term: &dyn Fn(usize, usize) -> f64| {
                let at = |via| (0..5).map(|clean| f64::from(guess[clean]) * term(clean, via)).sum();
                normalised((0..5).map(at))
            };
            assert_close(&reverse.posterior(&guess, Posterior::D3pm), &mean(&joint), 1e-9);
            let mixture = mean(&|clean, via| truth(clean)[via]);
            assert_close(&reverse.posterior(&guess, Posterior::Mixture), &mixture, 1e-9);
        }
    }
    for form in [Posterior::D3pm, Posterior::Mixture] {
        assert_close(
            &process.reverse(0, 2, 9, 0).posterior(&guess, form),
            &guess.map(f64::from),
            1e-9,
        );
    }
}

#[test]
fn masking_follows_the_absorbing_matrices_once_the_tail_is_hidden() {
    // D3PM's absorbing schedule on a token (0) and the mask (1): step t of 6 masks 1 / (7 - t).
    let step =
        |time| vec![vec![1.0 - 1.0 / (7 - time) as f64, 1.0 / (7 - time) as f64], vec![0.0, 1.0]];
    let (process, mut stream) = (Masked::new(6, 2), Stream::new(0, "test", 0));
    let clean = [0, 1, 2, 3, 4, 5, 6, 7];
    assert_eq!(process.corrupt(&clean, 1, &mut stream), [0, 1, 2, 3, 4, 5, MASK, 7]);
    for time in 0..=6 {
        let rows: Vec<_> =
            (0..10_000).map(|_| process.corrupt(&clean, 2 + time, &mut stream)).collect();
        let share = |place: usize, token| {
            rows.iter().filter(|row| row[place] == token).count() as f64 / 1e4
        };
        for (place, &token) in clean[..6].iter().enumerate() {
            let found = [share(place, token), share(place, MASK)];
            assert_close(&found, &over(0, time, step)[0], 0.02);
        }
        assert_eq!([share(6, MASK), share(7, MASK)], [1.0; 2]);
    }
}

/// Three tokens of three symbols. Drawn place by place, only a fifth would be one of these.
const TOY: [([u8; 3], f64); 4] =
    [([0, 0, 0], 0.4), ([1, 1, 2], 0.3), ([2, 1, 1], 0.2), ([0, 2, 1], 0.1)];

/// The toy distribution's marginals, with each sequence weighed by `evidence(sequence, place)`.
fn toy_guess(evidence: impl Fn(&[u8; 3], usize) -> f64) -> Guess {
    let marginal = |place: usize| {
        let weight = |symbol| {
            let with_it = TOY.iter().filter(|(clean, _)| clean[place] == symbol);
            1e-30 + with_it.map(|(clean, share)| share * evidence(clean, place)).sum::<f64>()
        };
        normalised((0..3).map(weight)).into_iter().map(|share| share as f32).collect()
    };
    (0..3).map(marginal).collect()
}

fn route(steps: usize, posterior: Posterior) -> Route {
    Route { steps, greedy_end: false, remask: 2, doubt: None, posterior }
}

/// The total variation between 3,000 samples and the toy distribution; chance gives about 0.013.
fn distance(process: &Process, route: Route, guess: impl Fn(&[u8], usize) -> Guess) -> f64 {
    let mut streams: Vec<_> = (0..3000).map(|index| Stream::new(1, "test", index)).collect();
    let mut calls = 0;
    let samples = process.sample(route, &mut streams, &mut |sequences, time| {
        let mut known = BTreeMap::new();
        calls += 1;
        let each =
            |row: &Vec<u8>| known.entry(row.clone()).or_insert_with(|| guess(row, time)).clone();
        Ok(sequences.iter().map(each).collect())
    });
    let samples = samples.unwrap();
    assert_eq!(calls, route.steps);
    let share = |clean: &[u8; 3]| samples.iter().filter(|row| *row == clean).count() as f64 / 3e3;
    TOY.iter().map(|(clean, expected)| (expected - share(clean)).max(0.0)).sum()
}

fn unmask(noisy: &[u8], _time: usize) -> Guess {
    toy_guess(|clean, _| f64::from(clean.iter().zip(noisy).all(|(a, b)| a == b || *b == MASK)))
}

#[test]
fn the_masked_sampler_recovers_the_toy_distribution_with_or_without_revisions() {
    for (masked, steps) in [(Masked::new(3, 0), 3), (Masked::new(2, 1), 3), (Masked::new(2, 1), 10)]
    {
        let found = distance(&Process::Masked(masked), route(steps, Posterior::D3pm), unmask);
        assert!(found < 0.03, "{masked:?} in {steps} steps: {found}");
    }
    // In one step the places are independent: by hand, the four then get 0.08, 0.045, 0.03, 0.015.
    let hasty = distance(&Process::Masked(Masked::new(3, 0)), route(1, Posterior::D3pm), unmask);
    assert!((hasty - 0.83).abs() < 0.03, "{hasty}");
}

#[test]
fn the_uniform_sampler_recovers_the_toy_distribution_in_either_form() {
    let uniform = Uniform::new(200, vec![3; 3]);
    let process = Process::Uniform(uniform.clone());
    let guess = |noisy: &[u8], time: usize, with_own: bool| {
        toy_guess(|clean, place| {
            let seen = (0..3).filter(|other| with_own || *other != place);
            seen.map(|at| uniform.likelihood(at, time, clean[at] == noisy[at])).product()
        })
    };
    for steps in [200, 50] {
        let found = distance(&process, route(steps, Posterior::Mixture), |x, t| guess(x, t, true));
        assert!(found < 0.03, "{steps} steps: {found}");
    }
    // D3PM's form counts a token's own evidence itself, until the last step.
    let found = distance(&process, route(200, Posterior::D3pm), |x, t| guess(x, t, t == 1));
    assert!(found < 0.03, "{found}");
}

#[test]
fn a_spare_step_shows_the_body_a_draft_that_is_hidden_before_the_tail() {
    let mut shown = Vec::new();
    let process = Process::Masked(Masked::new(2, 2));
    let mut streams = [Stream::new(1, "test", 0)];
    let samples = process.sample(route(5, Posterior::D3pm), &mut streams, &mut |rows, _| {
        let body = rows[0][..2].iter().filter(|token| **token != MASK).count();
        shown.push((body, rows[0][2], rows[0][3]));
        // The guess is certain of 1 in the first step, and of 0 afterwards.
        Ok(vec![vec![if shown.len() == 1 { vec![0.0, 1.0] } else { vec![1.0, 0.0] }; 4]])
    });
    assert_eq!(samples.unwrap(), [[0; 4]]);
    assert_eq!(shown, [(0, MASK, MASK), (0, 1, MASK), (1, 1, MASK), (2, MASK, MASK), (2, MASK, 0)]);
}

#[test]
fn a_greedy_end_decides_the_first_token_of_the_tail_and_no_other() {
    for steps in [1, 3, 5] {
        let route = Route { greedy_end: true, ..route(steps, Posterior::D3pm) };
        let mut streams: Vec<_> = (0..50).map(|index| Stream::new(1, "test", index)).collect();
        let samples =
            Process::Masked(Masked::new(1, 2)).sample(route, &mut streams, &mut |rows, _| {
                Ok(vec![vec![vec![0.45, 0.55]; 3]; rows.len()])
            });
        let samples = samples.unwrap();
        let has_a_zero = |place: usize| samples.iter().any(|row| row[place] == 0);
        assert_eq!([0, 1, 2].map(has_a_zero), [true, false, true]);
    }
}

#[test]
fn a_revision_keeps_each_token_unless_the_denoiser_doubts_it() {
    // The first pass draws only zeros. Asked again, the denoiser gives them 0.3, 0.01 and 0.0001.
    let revised = |doubt| {
        let route = Route { remask: 1, doubt, ..route(6, Posterior::D3pm) };
        let mut streams: Vec<_> = (0..200).map(|index| Stream::new(1, "test", index)).collect();
        let mut calls = 0;
        let process = Process::Masked(Masked::new(3, 0));
        let samples = process.sample(route, &mut streams, &mut |rows, _| {
            calls += 1;
            let zeros = if calls <= 3 { [1.0; 3] } else { [0.3, 0.01, 0.0001] };
            Ok(vec![zeros.map(|zero: f32| vec![zero, 1.0 - zero]).to_vec(); rows.len()])
        });
        let samples = samples.unwrap();
        [0, 1, 2].map(|place| samples.iter().filter(|row| row[place] == 0).count())
    };
    assert_eq!(revised(Some(0.0)), [200, 200, 200]);
    assert_eq!(revised(Some(0.001)), [200, 200, 0]);
    // Drawn afresh, 60 and 2 are expected. The bounds are three standard deviations.
    let [likely, unlikely, _] = revised(None);
    assert!(likely.abs_diff(60) <= 19 && unlikely <= 6, "{likely} {unlikely}");
}

#[test]
fn a_draft_that_is_not_doubted_stands_unless_the_end_is_greedy() {
    for (greedy_end, expected) in [(false, 1), (true, 0)] {
        let route = Route { greedy_end, doubt: Some(0.001), ..route(3, Posterior::D3pm) };
        let mut streams = [Stream::new(1, "test", 0)];
        let samples =
            Process::Masked(Masked::new(1, 1)).sample(route, &mut streams, &mut |rows, _| {
                let is_draft = rows[0] == [MASK; 2];
                Ok(vec![vec![if is_draft { vec![0.0, 1.0] } else { vec![0.99, 0.01] }; 2]])
            });
        assert_eq!(samples.unwrap()[0][1], expected);
    }
}

#[test]
fn a_guide_weighs_each_symbol_by_how_likely_it_makes_the_wanted_class() {
    // The wanted class has a share of 1/4. It gives a 1 half the time, and the other a tenth.
    let guesses = || vec![vec![vec![0.5, 0.5]; 3], vec![vec![0.9, 0.1]; 3]];
    let mut guide = Guide::new(2, &[0.25, 0.75], 0, 1.0);
    let mut ones = |tokens: [u8; 3]| {
        Vec::from_iter(guide.steer(&tokens, guesses()).iter().map(|shares| f64::from(shares[1])))
    };
    // By hand, a 0 would leave the class a chance of 5/32 and a 1 of 20/32.
    assert_close(&ones([MASK; 3]), &[0.8, 0.8, 0.5], 1e-6);
    // After a 1, those are 25/52 and 25/28.
    assert_close(&ones([1, MASK, MASK]), &[0.5, 0.65, 0.5], 1e-6);
    assert_close(&ones([MASK; 3]), &[0.8, 0.8, 0.5], 1e-6);
}
