//! Our denoiser's forward pass.

use arbiter_learn::Pass;
use arbiter_learn::burn::tensor::Tensor;
use arbiter_learn::layers::LayerNorm;
use arbiter_learn::layers::operations::{
    self, SparseRows, add, columns, constant, gated_silu, layer_norm, multiply, reshape, summarise,
};

use super::inputs;
use super::layers::{Corrupted, Layers, Logits};
use crate::Tokens;
use crate::board::{Block, BoardNetwork, OCCUPANTS, Pairs, Steering, TAIL};
use crate::process::{Process, Uniform};

/// Brings a mean over the squares, of which few are occupied, to a size of about one.
const TALLY_FACTOR: f32 = 32.0;

/// What passes from block to block.
struct State {
    /// `[positions, 64, width]`.
    squares: Tensor<3>,
    /// `[positions, overview]`.
    overview: Tensor<2>,
}

impl Layers for BoardNetwork {
    fn takes_movers_view(&self) -> bool {
        self.potentials.is_some()
    }

    fn phase_logits(&self, pass: &Pass, rows: usize) -> Option<Tensor<2>> {
        Some(self.phases.forward_sparse(pass, SparseRows::one_hot(vec![0; rows])))
    }

    fn logits(&self, pass: &Pass, positions: &[Corrupted]) -> Vec<Logits> {
        let squares = self.squares.forward_sparse(pass, inputs::squares(positions));
        let shape = [positions.len(), Tokens::SQUARES, squares.dims()[1]];
        let overview = self.overview.forward_sparse(pass, inputs::overview(positions));
        let (paired, vote) = self.pairs.forward(pass, positions);
        let mut state = State {
            squares: add(reshape(squares, shape), paired.squares),
            overview: add(overview, paired.overview),
        };
        for block in &self.blocks {
            state = block.forward(pass, state);
        }
        let State { squares, overview } = self.steering.forward(pass, &mut state);

        let shortcut = self.shortcut.forward_sparse(pass, inputs::shortcut(positions));
        let mut squares =
            add(reshape(self.square_head.forward(pass, squares), shortcut.dims()), shortcut);
        let mut tail = self.tail_heads.each_ref().map(|head| head.forward(pass, overview.clone()));
        tail[0] = add(tail[0].clone(), vote);
        let mut auxiliary = None;
        if let Some(potentials) = &self.potentials {
            let [whole, for_gates] = potentials.add_to_squares(pass, positions, squares);
            (squares, auxiliary) = (whole, Some(for_gates));
            tail[1] = add(tail[1].clone(), potentials.for_rights(pass, positions));
        }
        let places = std::iter::once(0..Tokens::SQUARES).chain(TAIL.map(|(_, places)| places));
        let mut all = Vec::new();
        for (places, values) in places.zip(std::iter::once(squares).chain(tail)) {
            let shape = [positions.len() * places.len(), Tokens::values_at(places.start)];
            // The squares come first, and take it.
            let auxiliary = auxiliary.take();
            let mut logits = Logits { places, values: reshape(values, shape), auxiliary };
            if let Process::Uniform(uniform) = &self.process {
                logits.add_evidence(uniform, positions);
            }
            all.push(logits);
        }
        all
    }
}

impl Logits {
    /// Adds what each corrupted token says of its own clean value, by Bayes's rule. The network then
    /// has only to learn what the other tokens say.
    fn add_evidence(&mut self, uniform: &Uniform, positions: &[Corrupted]) {
        let [rows, symbols] = self.values.dims();
        let mut evidence = vec![0.0_f32; rows * symbols];
        for (position, rows) in
            positions.iter().zip(evidence.chunks_mut(self.places.len() * symbols))
        {
            let likelihood = |same| uniform.likelihood(self.places.start, position.time, same);
            let odds = libm::log(likelihood(true) / likelihood(false)) as f32;
            for (row, &token) in rows.chunks_mut(symbols).zip(&position.tokens[self.places.clone()])
            {
                row[usize::from(token)] = odds;
            }
        }
        let evidence = constant(evidence, [rows, symbols], &self.values.device());
        self.values = add(self.values.clone(), evidence);
    }
}

impl Pairs {
    /// What the blocks are told, and the logits of the side to move.
    fn forward(&self, pass: &Pass, positions: &[Corrupted]) -> (State, Tensor<2>) {
        let shape = [positions.len(), Tokens::SQUARES, OCCUPANTS];
        let occupants = constant(inputs::occupants(positions), shape, pass.device());
        let arrived = self.spread.forward(pass, occupants.clone());
        let summary = summarise(multiply(self.own.forward(pass, occupants), arrived.clone()));
        let tallies = operations::scale(columns(summary, 0..arrived.dims()[2]), TALLY_FACTOR);
        let state = State {
            squares: self.to_squares.forward(pass, arrived.detach()),
            overview: self.to_overview.forward(pass, tallies.clone().detach()),
        };
        (state, self.vote.forward(pass, tallies))
    }
}

impl Steering {
    /// Updates the overview in `state`, and returns both parts of it normalised.
    fn forward(&self, pass: &Pass, state: &mut State) -> State {
        let normal =
            |overview: &Tensor<2>| LayerNorm::without_weights().forward(pass, overview.clone());
        state.overview =
            add(self.thought.forward(pass, normal(&state.overview)), state.overview.clone());
        let overview = normal(&state.overview);
        let [scale, shift] = self.maps.each_ref().map(|map| map.forward(pass, overview.clone()));
        let scale = operations::shift(scale, 1.0);
        State { squares: layer_norm(state.squares.clone(), scale, shift), overview }
    }
}

impl Block {
    fn forward(&self, pass: &Pass, mut state: State) -> State {
        let squares = self.steering.forward(pass, &mut state).squares;
        let arrived = self.arrived.forward(pass, self.spread.forward(pass, squares.clone()));
        let gate = add(self.gate.forward(pass, squares.clone()), arrived);
        let hidden = gated_silu(gate, self.up.forward(pass, squares));
        State {
            overview: add(self.pooled.forward(pass, summarise(hidden.clone())), state.overview),
            squares: add(self.down.forward(pass, hidden), state.squares),
        }
    }
}
