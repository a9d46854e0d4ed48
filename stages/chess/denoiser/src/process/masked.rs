//! Masked (absorbing) diffusion, with some tokens hidden before all the others.

use arbiter_stage::{StageError, Stream};

use super::step::{Denoise, Route, choose};

/// The token that stands for a hidden one.
pub const MASK: u8 = u8::MAX;

/// Corruption that hides one token at a time.
///
/// A sequence is a *body* followed by a *tail*. The tail is hidden first, from its first token to
/// its last, and then the body, in a random order. Sampling goes the other way, so the tail's first
/// token is decided last, in view of all the others. Without a tail this is ordinary absorbing
/// diffusion, with time counted in hidden tokens.
///
/// A sampler with a step to spare also draws a *draft* of the tail's first token, before the body.
/// The body is drawn in view of the draft, which is then hidden again.
#[derive(Clone, Copy, Debug)]
pub struct Masked {
    body: usize,
    tail: usize,
}

/// What the sampler does to one sequence in one step.
struct Step {
    /// The places that are hidden again before the denoiser is asked.
    hide: Vec<usize>,
    reveal: Vec<usize>,
}

impl Masked {
    /// The process for sequences of `body + tail` tokens. The body is not empty.
    pub fn new(body: usize, tail: usize) -> Self {
        Self { body, tail }
    }

    /// The tokens in a sequence.
    pub fn length(&self) -> usize {
        self.body + self.tail
    }

    /// `clean` at the time when `hidden` of its tokens are masked.
    pub fn corrupt(&self, clean: &[u8], hidden: usize, stream: &mut Stream) -> Vec<u8> {
        let mut tokens = clean.to_vec();
        for place in self.order(stream).into_iter().rev().take(hidden) {
            tokens[place] = MASK;
        }
        tokens
    }

    /// The places, in an order in which they are revealed.
    fn order(&self, stream: &mut Stream) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.body).collect();
        stream.shuffle(&mut order);
        order.extend((self.body..self.length()).rev());
        order
    }

    /// Which places each step hides and reveals. That is settled before any token is.
    ///
    /// With fewer steps than tokens, several are revealed at once. Of any spare steps, the first
    /// goes to the draft. The others go to revisions of the finished body: each hides a few tokens
    /// and reveals them again one by one.
    fn schedule(&self, route: Route, stream: &mut Stream) -> Vec<Step> {
        let (order, first) = (self.order(stream), route.steps.min(self.length()));
        let edge = |step: usize| step * self.length() / first;
        let reveal =
            |step| Step { hide: Vec::new(), reveal: order[edge(step)..edge(step + 1)].into() };
        let mut steps: Vec<Step> = (0..first).map(reveal).collect();
        if route.steps == first {
            return steps;
        }
        let mut tail = steps.split_off(self.body);
        if let Some(after_body) = tail.first_mut() {
            steps.insert(0, Step { hide: Vec::new(), reveal: vec![self.body] });
            after_body.hide.push(self.body);
        }
        let mut left = route.steps - steps.len() - tail.len();
        while left > 0 {
            let sweep = &self.order(stream)[..left.min(self.body)];
            for places in sweep.chunks(route.remask) {
                let mut hide = places.to_vec();
                let step = |&place| Step { hide: std::mem::take(&mut hide), reveal: vec![place] };
                steps.extend(places.iter().map(step));
            }
            left -= sweep.len();
        }
        steps.extend(tail);
        steps
    }

    pub(super) fn sample(
        &self,
        route: Route,
        streams: &mut [Stream],
        denoise: &mut Denoise,
    ) -> Result<Vec<Vec<u8>>, StageError> {
        let schedules: Vec<_> = streams.iter_mut().map(|own| self.schedule(route, own)).collect();
        let mut sequences = vec![vec![MASK; self.length()]; streams.len()];
        // What each place showed last, whether or not it is hidden now.
        let mut earlier = vec![vec![None::<u8>; self.length()]; streams.len()];
        for step in 0..route.steps {
            for (tokens, schedule) in sequences.iter_mut().zip(&schedules) {
                schedule[step].hide.iter().for_each(|&place| tokens[place] = MASK);
            }
            let greedy_step = route.greedy_end && step + 1 == route.steps;
            for (row, guess) in denoise(&sequences, 0)?.iter().enumerate() {
                let places = &schedules[row][step].reveal;
                for &place in places {
                    let greedy = greedy_step && places.last() == Some(&place);
                    let kept = earlier[row][place]
                        .filter(|&token| !greedy && route.keeps(guess[place][usize::from(token)]));
                    let token =
                        kept.unwrap_or_else(|| choose(&guess[place], greedy, &mut streams[row]));
                    (sequences[row][place], earlier[row][place]) = (token, Some(token));
                }
            }
        }
        Ok(sequences)
    }
}
