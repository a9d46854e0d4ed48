//! How denoisers learn: each row is corrupted afresh, and the network must recover it.

use arbiter_artifacts::table::Table;
use arbiter_learn::burn::tensor::Tensor;
use arbiter_learn::layers::operations::{
    add, constant, cross_entropy, linear, log, multiply, scale, shift, softmax, subtract,
    weighted_sum,
};
use arbiter_learn::{Architecture, Declared, Loss, Network, Pass};
use arbiter_stage::{StageError, Stream};

use super::layers::{Corrupted, Layers, Logits};
use crate::process::{MASK, Masked, Process, Uniform};
use crate::{Denoiser, Tokens};

/// The variational bound's share of the hybrid loss.
const BOUND_WEIGHT: f32 = 0.01;
/// The weight of a castling right and of the en passant file.
const FLAG_WEIGHT: f32 = 0.5;
/// The weight of a counter, most of whose loss no network can remove.
const COUNTER_WEIGHT: f32 = 0.1;

/// Which masks the training rows get, and how much their side to move counts.
#[derive(Clone, Copy)]
struct Masking {
    /// The share of rows that hide no square.
    whole_boards: f64,
    /// The share of the other rows that show the side to move, as the sampler's draft does.
    side_shown: f64,
    /// The weight of the side to move on a board of masks.
    least_side_weight: f32,
}

/// For a network that decides the side to move last.
const SIDE_LAST: Masking = Masking { whole_boards: 0.25, side_shown: 0.5, least_side_weight: 0.0 };
/// For a network that takes the mover's view, and so builds on its draft of the side to move.
const SIDE_FIRST: Masking = Masking { whole_boards: 0.1, side_shown: 0.9, least_side_weight: 0.5 };

struct DenoiserNetwork {
    layers: Box<dyn Layers>,
    process: Process,
    tensors: Vec<Declared>,
    parts: &'static [&'static str],
}

impl Denoiser {
    /// The denoiser as the training loop sees it.
    pub fn network(&self) -> impl Network<Example = Tokens> + use<> {
        DenoiserNetwork {
            layers: self.layers(),
            process: self.process(),
            tensors: self.declared(),
            parts: self.parts(),
        }
    }
}

impl Network for DenoiserNetwork {
    type Example = Tokens;
    const EXACT: bool = true;

    fn tensors(&self) -> Vec<Declared> {
        self.tensors.clone()
    }

    fn parts(&self) -> &'static [&'static str] {
        self.parts
    }

    fn examples(&self, rows: &Table) -> Result<Vec<Tokens>, StageError> {
        let examples = Tokens::from_table(rows)?;
        let is_foreign = |tokens: &&Tokens| {
            let mut places = tokens.0.iter().enumerate();
            places.any(|(place, &token)| usize::from(token) >= Tokens::values_at(place))
        };
        match examples.iter().find(is_foreign) {
            None => Ok(examples),
            Some(tokens) => {
                let message = format!("`{}` has a token that its place cannot hold", tokens.fen());
                Err(StageError::new(message).with_hint("train on what `diffusion.tokens` writes"))
            }
        }
    }

    fn loss(&self, pass: &Pass, examples: &[&Tokens]) -> Loss {
        let mut stream = pass.stream("corruption");
        let masking = if self.layers.takes_movers_view() { SIDE_FIRST } else { SIDE_LAST };
        let corrupt = |clean: &&Tokens| {
            let (tokens, time) = match &self.process {
                Process::Masked(masked) => (masking.mask(masked, clean, &mut stream), 0),
                Process::Uniform(uniform) => {
                    let time = 1 + stream.below(uniform.timesteps());
                    (uniform.corrupt(&clean.0, time, &mut stream), time)
                }
            };
            let mut position = Corrupted { tokens, time, phase: clean.phase() };
            let view = self.layers.orient(&mut position);
            (position, view.tokens(&clean.0))
        };
        let (corrupted, clean) = examples.iter().map(corrupt).unzip();
        let batch = Batch { clean, corrupted };
        let logits = self.layers.logits(pass, &batch.corrupted);
        let (mut total, mut parts) = match &self.process {
            Process::Masked(_) => {
                let weight = |position: &Corrupted, place| masking.weight(position, place);
                let mut losses = logits.iter().map(|logits| batch.cross_entropy(logits, weight));
                let mut parts: Vec<_> = losses.by_ref().take(2).collect();
                parts.push(sum(losses));
                let auxiliary = logits.iter().filter_map(Logits::auxiliary);
                parts.extend(auxiliary.map(|logits| batch.cross_entropy(&logits, weight)));
                (sum(parts.iter().cloned()), parts)
            }
            Process::Uniform(uniform) => {
                let even = |_: &Corrupted, _| 1.0 / Tokens::LENGTH as f32;
                let entropy = sum(logits.iter().map(|logits| batch.cross_entropy(logits, even)));
                let bound = sum(logits.iter().map(|logits| batch.bound(logits, uniform)));
                (add(entropy.clone(), scale(bound.clone(), BOUND_WEIGHT)), vec![entropy, bound])
            }
        };
        let rows = examples.len();
        if let Some(logits) = self.layers.phase_logits(pass, rows) {
            let phases: Vec<u32> = batch.corrupted.iter().map(|row| row.phase as u32).collect();
            let loss = cross_entropy(logits, &phases, &vec![1.0 / rows as f32; rows]);
            total = add(total, loss.clone());
            parts.push(loss);
        }
        Loss { total, parts, weight: rows as f64 }
    }
}

fn sum(losses: impl Iterator<Item = Tensor<1>>) -> Tensor<1> {
    losses.reduce(add).expect("there are logits for every place")
}

impl Masking {
    /// Masks a row at a time drawn in favour of nearly whole boards, where validity is decided.
    fn mask(self, masked: &Masked, clean: &Tokens, stream: &mut Stream) -> Vec<u8> {
        const TAIL: usize = Tokens::LENGTH - Tokens::SQUARES;
        if stream.uniform() < self.whole_boards {
            return masked.corrupt(&clean.0, 1 + stream.below(TAIL), stream);
        }
        let share = stream.uniform();
        let squares = 1 + (share * libm::sqrt(share) * Tokens::SQUARES as f64) as usize;
        let mut tokens = masked.corrupt(&clean.0, TAIL + squares, stream);
        if stream.uniform() < self.side_shown {
            tokens[Tokens::SIDE] = clean.0[Tokens::SIDE];
        }
        tokens
    }

    /// A token's weight in its row. It depends on the masks alone, so the best guess is still the true
    /// conditional distribution. Squares give each row a gradient of about the same size. The other
    /// tokens count less as squares are hidden, since the sampler asks for them on whole boards.
    fn weight(self, position: &Corrupted, place: usize) -> f32 {
        if position.tokens[place] != MASK {
            return 0.0;
        }
        let hidden =
            position.tokens[..Tokens::SQUARES].iter().filter(|&&token| token == MASK).count();
        let shown = 1.0 - hidden as f32 / Tokens::SQUARES as f32;
        match place {
            0..Tokens::SQUARES => 1.0 / (hidden as f32).sqrt(),
            Tokens::SIDE => self.least_side_weight.max(shown * shown),
            Tokens::CASTLING..=Tokens::EN_PASSANT => FLAG_WEIGHT * shown * shown,
            _ => COUNTER_WEIGHT * shown * shown,
        }
    }
}

struct Batch {
    clean: Vec<Tokens>,
    corrupted: Vec<Corrupted>,
}

impl Batch {
    /// For each row of `logits`: its position, its place and the clean token there.
    fn tokens(&self, logits: &Logits) -> impl Iterator<Item = (&Corrupted, usize, u8)> {
        let places = logits.places.clone();
        self.corrupted.iter().zip(&self.clean).flat_map(move |(position, clean)| {
            places.clone().map(move |place| (position, place, clean.0[place]))
        })
    }

    /// The mean over positions of the tokens' weighted cross-entropies.
    fn cross_entropy(
        &self,
        logits: &Logits,
        weight: impl Fn(&Corrupted, usize) -> f32,
    ) -> Tensor<1> {
        let rows = self.clean.len() as f32;
        let term = |(position, place, clean)| (u32::from(clean), weight(position, place) / rows);
        let (targets, weights): (Vec<u32>, Vec<f32>) = self.tokens(logits).map(term).unzip();
        cross_entropy(logits.values.clone(), &targets, &weights)
    }

    /// These places' share of the variational bound: the mean over all tokens of the divergence of
    /// the network's step back in time from the true one.
    fn bound(&self, logits: &Logits, uniform: &Uniform) -> Tensor<1> {
        /// Keeps the logarithm finite where the first timestep has no floor.
        const LEAST: f32 = 1e-30;
        let shape = logits.values.dims();
        let [mut slopes, mut floors, mut truths] =
            [(); 3].map(|()| Vec::<f32>::with_capacity(shape[0] * shape[1]));
        let (mut entropy, mut last) = (0.0, (0.0, 0.0));
        for (position, place, clean) in self.tokens(logits) {
            let reverse =
                uniform.reverse(place, position.tokens[place], position.time, position.time - 1);
            for (symbol, truth) in reverse.truth(clean).into_iter().enumerate() {
                let [slope, floor] = reverse.line(symbol);
                slopes.push(slope as f32);
                floors.push(LEAST.max(floor as f32));
                truths.push(truth as f32);
                // All but two of a token's symbols are equally likely, so few logarithms are new.
                if truth != last.0 {
                    last = (truth, if truth > 0.0 { -truth * libm::log(truth) } else { 0.0 });
                }
                entropy += last.1;
            }
        }
        let device = logits.values.device();
        let [slopes, floors] = [slopes, floors].map(|values| constant(values, shape, &device));
        let odds = add(multiply(softmax(logits.values.clone()), slopes), floors);
        let totals =
            linear(odds.clone(), constant(vec![1.0; shape[1]], [shape[1], 1], &device), None);
        let surprise = subtract(
            weighted_sum(log(totals), &vec![1.0; shape[0]]),
            weighted_sum(log(odds), &truths),
        );
        scale(shift(surprise, -entropy as f32), 1.0 / (self.clean.len() * Tokens::LENGTH) as f32)
    }
}
