version: 1
name: puzzle-moves
description: >-
  Two students learn the first move of the solutions to Lichess puzzles (database.lichess.org, CC0),
  and are scored on puzzles whose positions they never saw. The ranker scores each legal move by what
  it does; the GRU is that of the study chess-student-v1 in OpenJev (github.com/kw2828/OpenJev). The
  scores are agreement with the puzzles' answers, not playing strength. Only the ranker's
  probabilities are calibrated.

params:
  train_rows: 500000
  epochs: 3 # the GRU's
  ranker_epochs: 2
  segments: 8 # for `audit --spot`; each adds three times the checkpoint to the bundle

# Both may be one file: the rows held out from it are then left out of training.
# It is downloaded once. To use files of your own: --input train=PATH --input eval=PATH
inputs:
  train: https://database.lichess.org/lichess_db_puzzle.csv.zst
  eval: https://database.lichess.org/lichess_db_puzzle.csv.zst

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

  ranker:
    uses: model.ranker
    with: { seed: 17 }

  ranker_fit: # the first trained model, which `arbiter predict` takes
    uses: train
    in: { model: ranker.checkpoint, data: positions.train, validation: positions.tune }
    with:
      epochs: "${ranker_epochs}"
      batch: 256
      optimizer: adamw
      lr: 5e-3
      weight_decay: 0.1
      decay: linear
      clip: 1
      validate_every: 500
      segments: "${segments}"
      seed: 17

  ranker_guess:
    uses: predict
    in: { model: ranker_fit.checkpoint, data: positions.test }

  ranker_score:
    uses: chess.score
    in: { predictions: ranker_guess.predictions, data: positions.test }
    with: &bands { rating_bands: [800, 1100, 1400, 1700, 2000, 2300] }

  tuning_guess:
    uses: predict
    in: { model: ranker_fit.checkpoint, data: positions.tune }

  calibration:
    uses: chess.calibrate
    in:
      tune: positions.tune
      tune_predictions: tuning_guess.predictions
      data: positions.test
      predictions: ranker_guess.predictions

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
      segments: "${segments}"
      seed: 17

  guess:
    uses: predict
    in: { model: fit.checkpoint, data: positions.test }

  score:
    uses: chess.score
    in: { predictions: guess.predictions, data: positions.test }
    with: *bands

  baselines:
    uses: chess.baselines
    matrix: { baseline: [uniform, frequent] }
    in: { train: positions.train, data: positions.test }
    with: { baseline: "${baseline}" }

  verdict:
    uses: gate
    in: { ranker: ranker_score.metrics, student: score.metrics }
    gather: { baselines: baselines.metrics }
    with:
      criteria:
        - name: ranker finds three first moves in four
          metric: agreement
          from: ranker
          at_least: 0.75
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
    in: { ranker: ranker_score.metrics, student: score.metrics }
    gather: { baselines: baselines.metrics }
    with:
      title: First move of the solution, on the scoring half
      note: The NLL is that before calibration.
      by: []
      metrics:
        - { name: agreement, format: percent }
        - { name: nll, label: target NLL }
      labels: { student: GRU student, uniform: uniform move, frequent: frequent move }

  band_results:
    uses: report.sheet
    in: { ranker: ranker_score.bands }
    with:
      title: The ranker's first moves, by the puzzle's rating
      note: Low and high are the ends of the exact 95% interval.
      columns:
        - { name: band, label: rating }
        - { name: count, label: puzzles }
        - { name: agreement, format: percent, decimals: 1 }
        - { name: low, format: percent, decimals: 1 }
        - { name: high, format: percent, decimals: 1 }

  bands:
    uses: report.bars
    in: { ranker: ranker_score.bands, student: score.bands }
    with:
      title: First move found, by the puzzle's rating
      label: band
      value: agreement
      low: low
      high: high
      by: port
      order: table
      format: percent
      decimals: 1
      labels: { student: GRU student }

  reliability:
    uses: report.scatter
    in: { bins: calibration.reliability }
    with:
      title: Reliability of the ranker
      note: >-
        Each dot is a bin of the scoring half, and its area grows with the number of puzzles. The
        temperature is fitted on the tuning half.
      x: confidence
      y: accuracy
      size: count
      by: calibration
      join: true
      diagonal: true
      x_label: probability of the chosen move
      y_label: first move found
      x_format: percent
      format: percent
      labels: { before: before calibration, after: after calibration }

  curves:
    uses: report.curves
    in: { ranker: ranker_fit.log, student: fit.log }
    with:
      title: Loss on the training batches and on the tuning half
      y: [loss, validation_loss]
      y_label: cross-entropy
      smooth: 25
      labels: { loss: training, validation_loss: tuning half, student: GRU student }
