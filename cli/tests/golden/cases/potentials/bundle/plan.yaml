name: potentials
description: The denoiser with potentials, a sampler that reviews its tokens, and a test of two samplers.
inputs: { puzzles: ../puzzles.csv }
stages:
  puzzles: { uses: chess.puzzles, in: { file: inputs.puzzles } }
  tokens: { uses: diffusion.tokens, in: { puzzles: puzzles.puzzles }, with: { held_out: 4 } }
  net:
    uses: model.denoiser
    with: { potentials: true, width: 4, blocks: 1, spread: 8, hidden: 4, overview: 4 }
  fit: { uses: train, in: { model: net.checkpoint, data: tokens.train }, with: { steps: 6, batch: 8, lr: 0.1 } }
  sample: { uses: sample, in: { model: fit.checkpoint }, with: { count: 4, steps: 6 } }
  sample_reviewed:
    uses: sample
    in: { model: fit.checkpoint }
    with: { count: 4, steps: 90, remask: 1, doubt: 0.05, min_probability: 0.005, greedy_end: false }
  compare: { uses: diffusion.compare, in: { a: sample_reviewed.samples, b: sample.samples } }
