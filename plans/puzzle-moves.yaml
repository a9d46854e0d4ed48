version: 1
name: puzzle-moves
description: >-
  A student learns the first move of the solutions to Lichess puzzles (database.lichess.org, CC0),
  and is scored on puzzles whose positions it never saw. The network is the GRU of the study
  chess-student-v1 in OpenJev (github.com/kw2828/OpenJev). The scores are agreement with the
  puzzles' answers, not playing strength, and the probabilities are uncalibrated.

params:
  train_rows: 500000
  epochs: 3

# Both may be one file: the rows held out from it are then left out of training.
# Get it from https://database.lichess.org/lichess_db_puzzle.csv.zst
inputs:
  train: lichess_db_puzzle.csv.zst
  eval: lichess_db_puzzle.csv.zst

stages:
  train_puzzles:
    uses: chess.puzzles
    in: { file: inputs.train }

  eval_puzzles:
    uses: chess.puzzles
    in: { file: inputs.eval }

  positions: # `tune` is for choosing settings, and `test` only for the final score
    uses: chess.answers
    in: { train: train_puzzles.puzzles, eval: eval_puzzles.puzzles }
    with: { train_rows: "${train_rows}", eval_rows: 12000 }

  net:
    uses: model.student
    with: { core: gru, seed: 17 }

  fit:
    uses: train
    in: { model: net.checkpoint, data: positions.train, validation: positions.tune }
    with:
      epochs: "${epochs}"
      batch: 256
      optimizer: adam
      lr: 5e-3
      decay: linear
      clip: 1
      validate_every: 500
      seed: 17

  guess:
    uses: predict
    in: { model: fit.checkpoint, data: positions.test }

  score:
    uses: chess.score
    in: { predictions: guess.predictions, data: positions.test }

  baselines:
    uses: chess.baselines
    matrix: { baseline: [uniform, frequent] }
    in: { train: positions.train, data: positions.test }
    with: { baseline: "${baseline}" }

  verdict:
    uses: gate
    in: { student: score.metrics }
    gather: { baselines: baselines.metrics }
    with:
      criteria:
        - name: student beats a uniform move
          metric: agreement
          from: student
          minus_from: baselines
          minus: { baseline: uniform }
          above: 0
        - name: student beats the most frequent move
          metric: agreement
          from: student
          minus_from: baselines
          minus: { baseline: frequent }
          above: 0

  results:
    uses: report.table
    in: { student: score.metrics }
    gather: { baselines: baselines.metrics }
    with:
      title: First move of the solution, on the scoring half
      by: []
      metrics:
        - { name: agreement, format: percent }
        - { name: nll, label: target NLL }
      labels: { student: GRU student, uniform: uniform move, frequent: frequent move }

  curves:
    uses: report.curves
    in: { log: fit.log }
    with:
      title: Loss on the training batches and on the tuning half
      y: [loss, validation_loss]
      y_label: cross-entropy
      labels: { loss: training, validation_loss: tuning half }
