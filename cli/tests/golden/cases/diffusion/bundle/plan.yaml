name: diffusion
description: The masked denoiser, its samples and their scores.
inputs: { puzzles: ../puzzles.csv }
stages:
  puzzles: { uses: chess.puzzles, in: { file: inputs.puzzles } }
  tokens: { uses: diffusion.tokens, in: { puzzles: puzzles.puzzles }, with: { held_out: 4 } }
  net: { uses: model.denoiser, with: { width: 8, blocks: 2, spread: 8, hidden: 8, overview: 8 } }
  fit:
    uses: train
    in: { model: net.checkpoint, data: tokens.train, validation: tokens.validation }
    with: { steps: 3, batch: 8, shuffle_rows: 32 }
  draw: { uses: sample, in: { model: fit.checkpoint }, with: { count: 2, steps: 80 } }
  ask:
    uses: sample
    in: { model: fit.checkpoint }
    with: { count: 3, steps: 6, phases: [opening, middlegame, endgame], temperature: 0.8 }
  score: { uses: diffusion.score, in: { samples: ask.samples, train: tokens.train } }
  random: { uses: diffusion.random, with: { valid: 10 } }
  random_score: { uses: diffusion.score, in: { samples: random.samples, train: tokens.train } }
