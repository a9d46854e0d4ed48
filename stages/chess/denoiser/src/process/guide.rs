//! Classifier-free guidance for masked diffusion: a denoiser's own sense of a class steers it.

use super::MASK;
use super::step::Guess;

/// Stands in for a probability of zero, so that logarithms and ratios are finite.
const LEAST: f64 = 1e-30;

/// Steers one sequence towards one of the classes on which a denoiser is conditioned.
///
/// A token that is revealed is evidence for the classes under which the denoiser expected it, so
/// Bayes's rule tells how likely each class is so far. Each symbol's probability is multiplied by a
/// power of how likely the wanted class would be with it. Once the class is certain, nothing changes.
#[derive(Clone, Debug)]
pub struct Guide {
    wanted: usize,
    strength: f64,
    /// The logarithm of each class's share.
    prior: Vec<f64>,
    /// For each place that is shown, the logarithm of its token's probability under each class.
    evidence: Vec<Option<Vec<f64>>>,
    /// The guesses from which the newest tokens were drawn.
    last: Vec<Guess>,
}

fn floored(share: f32) -> f64 {
    f64::from(share).max(LEAST)
}

impl Guide {
    /// A guide for the first `places` tokens, towards the class `wanted` of those with these
    /// `shares`. `strength` is the power, from 0 to 10.
    pub fn new(places: usize, shares: &[f32], wanted: usize, strength: f64) -> Self {
        let prior = shares.iter().map(|&share| libm::log(floored(share))).collect();
        Self { wanted, strength, prior, evidence: vec![None; places], last: Vec::new() }
    }

    /// The guess to draw from, given one for each class. Call it in every step from the first.
    pub fn steer(&mut self, tokens: &[u8], guesses: Vec<Guess>) -> Guess {
        let odds = self.odds(tokens);
        let mut steered = guesses[self.wanted].clone();
        for place in (0..self.evidence.len()).filter(|&place| tokens[place] == MASK) {
            let weight = |(symbol, &share): (usize, &f32)| {
                let classes = guesses.iter().zip(&odds);
                let any: f64 = classes.map(|(it, odds)| odds * floored(it[place][symbol])).sum();
                // Far from the wanted class, every symbol is equally hopeless.
                let wanted = (floored(share) / any).max(LEAST);
                f64::from(share) * libm::pow(wanted, self.strength)
            };
            let weights: Vec<f64> = steered[place].iter().enumerate().map(weight).collect();
            let sum: f64 = weights.iter().sum();
            steered[place] = weights.iter().map(|weight| (weight / sum) as f32).collect();
        }
        self.last = guesses;
        steered
    }

    /// Takes in the newest tokens, and gives each class's odds against the wanted one.
    fn odds(&mut self, tokens: &[u8]) -> Vec<f64> {
        let mut scores = self.prior.clone();
        for (place, (evidence, &token)) in self.evidence.iter_mut().zip(tokens).enumerate() {
            if token == MASK {
                *evidence = None;
                continue;
            }
            let expected = |guess: &Guess| libm::log(floored(guess[place][usize::from(token)]));
            let evidence = evidence.get_or_insert_with(|| self.last.iter().map(expected).collect());
            scores.iter_mut().zip(evidence).for_each(|(score, more)| *score += *more);
        }
        scores.iter().map(|score| libm::exp(score - scores[self.wanted])).collect()
    }
}
