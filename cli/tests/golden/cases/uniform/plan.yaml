name: uniform
description: The denoisers under uniform noise, whose training uses burn's own sums.
inputs: { puzzles: ../puzzles.csv }
stages:
  puzzles: { uses: chess.puzzles, in: { file: inputs.puzzles } }
  tokens: { uses: diffusion.tokens, in: { puzzles: puzzles.puzzles }, with: { held_out: 4 } }
  net:
    uses: model.denoiser
    with: { noise: uniform, width: 8, blocks: 1, spread: 8, hidden: 8, overview: 8 }
  fit: { uses: train, in: { model: net.checkpoint, data: tokens.train }, with: &training { steps: 3, batch: 8 } }
  draw: { uses: sample, in: { model: fit.checkpoint }, with: &drawing { count: 2, steps: 3 } }
  transformer: { uses: model.diffusion_transformer, with: { width: 8, layers: 1, heads: 2 } }
  transformer_fit: { uses: train, in: { model: transformer.checkpoint, data: tokens.train }, with: *training }
  transformer_draw: { uses: sample, in: { model: transformer_fit.checkpoint }, with: *drawing }
