//! D3PM with uniform noise (Austin et al. 2021), in closed form.
//!
//! A step keeps a token with some probability and otherwise draws it afresh from its alphabet. Any
//! run of such steps is again one, so a single number stands for each transition matrix.

use std::f64::consts::FRAC_PI_2;

use arbiter_stage::{StageError, Stream};

use super::step::{Denoise, Posterior, Route, choose};

/// Keeps the first steps' noise from vanishing.
const OFFSET: f64 = 0.008;
/// The greatest probability with which one step draws a token afresh.
const MOST_REPLACED: f64 = 0.999;

/// Corruption that replaces tokens at random, on a cosine schedule.
#[derive(Clone, Debug)]
pub struct Uniform {
    /// For each timestep from 0, the probability that a token has never been drawn afresh.
    kept: Vec<f64>,
    alphabets: Vec<usize>,
}

/// The way back for one corrupted token, from one timestep to an earlier one.
#[derive(Clone, Copy, Debug)]
pub struct Reverse {
    noisy: usize,
    symbols: usize,
    /// The share kept from the start to the earlier timestep.
    before: f64,
    /// The share kept from the earlier timestep to the later.
    between: f64,
}

/// The probability of ending as a given symbol, if the share `kept` is left alone.
fn transition(kept: f64, symbols: usize, same: bool) -> f64 {
    (1.0 - kept) / symbols as f64 + if same { kept } else { 0.0 }
}

impl Uniform {
    /// The process over `timesteps` steps, for sequences whose places have these numbers of symbols.
    pub fn new(timesteps: usize, alphabets: Vec<usize>) -> Self {
        let curve = |time: usize| {
            libm::cos((time as f64 / timesteps as f64 + OFFSET) / (1.0 + OFFSET) * FRAC_PI_2)
        };
        let mut kept = vec![1.0];
        for time in 1..=timesteps {
            let replaced = (1.0 - curve(time) / curve(time - 1)).min(MOST_REPLACED);
            kept.push(kept[time - 1] * (1.0 - replaced));
        }
        Self { kept, alphabets }
    }

    /// The last timestep.
    pub fn timesteps(&self) -> usize {
        self.kept.len() - 1
    }

    /// The probability that the token at `place` is a given symbol at `time`, if that is the
    /// `same` as the clean one or if it is not.
    pub fn likelihood(&self, place: usize, time: usize, same: bool) -> f64 {
        transition(self.kept[time], self.alphabets[place], same)
    }

    /// `clean` at `time`.
    pub fn corrupt(&self, clean: &[u8], time: usize, stream: &mut Stream) -> Vec<u8> {
        let corrupt = |(&token, &symbols): (&u8, &usize)| {
            if stream.uniform() < self.kept[time] { token } else { stream.below(symbols) as u8 }
        };
        clean.iter().zip(&self.alphabets).map(corrupt).collect()
    }

    /// The way back from the token `noisy`, at `place` and `time`, to the `earlier` timestep. The
    /// way back to timestep 0 is the guess itself.
    pub fn reverse(&self, place: usize, noisy: u8, time: usize, earlier: usize) -> Reverse {
        let before = self.kept[earlier];
        let between = if earlier == 0 { 0.0 } else { self.kept[time] / before };
        Reverse { noisy: noisy.into(), symbols: self.alphabets[place], before, between }
    }

    /// Ancestral sampling, over evenly spaced timesteps if there are fewer steps than those.
    pub(super) fn sample(
        &self,
        route: Route,
        streams: &mut [Stream],
        denoise: &mut Denoise,
    ) -> Result<Vec<Vec<u8>>, StageError> {
        let (steps, last) = (route.steps, self.timesteps());
        if steps > last {
            let message = format!("`steps` is {steps}, but the model has only {last} timesteps");
            return Err(StageError::new(message).with_hint("lower `steps`, or leave it out"));
        }
        let noise = |stream: &mut Stream| {
            self.alphabets.iter().map(|&symbols| stream.below(symbols) as u8).collect()
        };
        let mut sequences: Vec<Vec<u8>> = streams.iter_mut().map(noise).collect();
        for left in (0..steps).rev() {
            let (time, earlier) = ((left + 1) * last / steps, left * last / steps);
            let greedy = route.greedy_end && left == 0;
            for (row, guess) in denoise(&sequences, time)?.iter().enumerate() {
                for (place, token) in sequences[row].iter_mut().enumerate() {
                    let reverse = self.reverse(place, *token, time, earlier);
                    let posterior = reverse.posterior(&guess[place], route.posterior);
                    *token = choose(&posterior, greedy, &mut streams[row]);
                }
            }
        }
        Ok(sequences)
    }
}

impl Reverse {
    /// In D3PM's form, the earlier token is `symbol` with a probability in proportion to
    /// `slope × guess[symbol] + floor`. These are the slope and the floor.
    pub fn line(&self, symbol: usize) -> [f64; 2] {
        let onwards = transition(self.between, self.symbols, symbol == self.noisy);
        [onwards * self.before, onwards * transition(self.before, self.symbols, false)]
    }

    /// The earlier token's distribution, given a guess at the clean one.
    pub fn posterior(&self, guess: &[f32], form: Posterior) -> Vec<f64> {
        let mut guess: Vec<f64> = guess.iter().copied().map(f64::from).collect();
        if form == Posterior::Mixture {
            let likelihood = |same| transition(self.before * self.between, self.symbols, same);
            guess[self.noisy] *= likelihood(false) / likelihood(true);
            normalise(&mut guess);
        }
        self.weigh(guess)
    }

    /// The earlier token's distribution, given the clean one.
    pub fn truth(&self, clean: u8) -> Vec<f64> {
        self.weigh(
            (0..self.symbols).map(|symbol| f64::from(symbol == usize::from(clean))).collect(),
        )
    }

    fn weigh(&self, mut shares: Vec<f64>) -> Vec<f64> {
        for (symbol, share) in shares.iter_mut().enumerate() {
            let [slope, floor] = self.line(symbol);
            *share = slope * *share + floor;
        }
        normalise(&mut shares);
        shares
    }
}

fn normalise(weights: &mut [f64]) {
    let sum: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= sum);
}
