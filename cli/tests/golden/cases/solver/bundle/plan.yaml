name: solver
description: A solver, trained on every turn of some puzzles and scored on whole ones.
inputs: { puzzles: ../puzzles.csv, games: games.csv }
stages:
  puzzles: { uses: chess.puzzles, in: { file: inputs.puzzles } }
  games: { uses: chess.puzzles, in: { file: inputs.games } }
  answers:
    uses: chess.answers
    in: { train: puzzles.puzzles, eval: puzzles.puzzles }
    with: { most_held_out: 0.4 }
  lines: { uses: chess.lines, in: { train: answers.train, tune: games.puzzles, test: answers.test } }
  net: { uses: model.solver, with: { width: 4, dropout: 0.1, seed: 1 } }
  fit:
    uses: train
    in: { model: net.checkpoint, data: lines.train, validation: lines.tune }
    with: { steps: 4, batch: 16, lr: 0.02 }
  predict: { uses: predict, in: { model: fit.checkpoint, data: lines.test } }
  solved:
    uses: chess.solved
    in: { predictions: predict.predictions, data: lines.test }
    with: { rating_bands: [1000, 1800] }
  untrained: { uses: predict, in: { model: net.checkpoint, data: lines.test } }
  compare:
    uses: chess.compare
    in: { data: lines.test, a: predict.predictions, b: untrained.predictions }
    with: { metric: solved }
