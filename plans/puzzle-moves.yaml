version: 1
name: puzzle-moves
description: >-
  Three students learn the solutions to Lichess puzzles (database.lichess.org, CC0), and are scored
  on puzzles whose positions they never saw. A puzzle is solved if every move is the solution's, or
  the first other move mates. The solver weighs a few moves against their replies; the ranker scores
  each legal move by what it does; the GRU is that of the study chess-student-v1 in OpenJev
  (github.com/kw2828/OpenJev). The scores are agreement with the puzzles' answers, not playing
  strength. Only the solver's probabilities are calibrated.

params:
  train_rows: 500000 # puzzles, which have about 2.5 of the solver's moves each
  solver_epochs: 5
  ranker_epochs: 2
  epochs: 1 # the GRU's
  seeds: [17, 29] # the solver's, one for each of two cores
  segments: 4 # for `audit --spot`; each adds three times the checkpoint to the bundle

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

  lines: # every move of the solver's, with no held-out position left in training
    uses: chess.lines
    in: { train: positions.train, tune: positions.tune, test: positions.test }

  solver:
    uses: model.solver
    matrix: { seed: "${seeds}" }
    with: { seed: "${seed}" }

  solver_fit: # its first seed is the first trained model, which `arbiter predict` takes
    uses: train
    cores: 1 # the seeds train side by side
    in: { model: solver.checkpoint, data: lines.train, validation: lines.tune }
    with:
      epochs: "${solver_epochs}"
      batch: 256
      optimizer: adamw
      lr: 4e-3
      betas: [0.9, 0.99]
      weight_decay: 0.05
      warmup: 100
      decay: linear
      clip: 1
      shuffle_rows: 2000000
      validate_every: 2000
      segments: "${segments}"
      seed: "${seed}"

  tuning_predict:
    uses: predict
    in: { model: solver_fit.checkpoint, data: lines.tune }

  tuning_score:
    uses: chess.score
    in: { predictions: tuning_predict.predictions, data: lines.tune }

  solver_predict:
    uses: predict
    in: { model: solver_fit.checkpoint, data: lines.test }

  solver_solved:
    uses: chess.solved
    in: { predictions: solver_predict.predictions, data: lines.test }

  calibration:
    uses: chess.calibrate
    in:
      tune: lines.tune
      tune_predictions: tuning_predict.predictions
      data: lines.test
      predictions: solver_predict.predictions

  best: # the seed that stands for the solver in the bands and the paired test
    uses: select
    gather: { scores: tuning_score.metrics, candidates: solver_predict.predictions }
    with: { metric: nll, best: min, choose: [seed] }

  best_solved:
    uses: chess.solved
    in: { predictions: best.winner, data: lines.test }
    with: &bands { rating_bands: [800, 1100, 1400, 1700, 2000, 2300] }

  ranker:
    uses: model.ranker
    with: { seed: 17 }

  ranker_fit:
    uses: train
    in: { model: ranker.checkpoint, data: lines.train, validation: lines.tune }
    with:
      epochs: "${ranker_epochs}"
      batch: 256
      optimizer: adamw
      lr: 5e-3
      weight_decay: 0.1
      decay: linear
      clip: 1
      shuffle_rows: 262144
      validate_every: 2000
      segments: "${segments}"
      seed: 17

  ranker_predict:
    uses: predict
    in: { model: ranker_fit.checkpoint, data: lines.test }

  ranker_solved:
    uses: chess.solved
    in: { predictions: ranker_predict.predictions, data: lines.test }
    with: *bands

  net:
    uses: model.student
    with: { core: gru, seed: 17 }

  fit:
    uses: train
    in: { model: net.checkpoint, data: lines.train, validation: lines.tune }
    with:
      epochs: "${epochs}"
      batch: 256
      optimizer: adam
      lr: 5e-3
      decay: linear
      clip: 1
      validate_every: 2000
      segments: "${segments}"
      seed: 17

  predict:
    uses: predict
    in: { model: fit.checkpoint, data: lines.test }

  solved:
    uses: chess.solved
    in: { predictions: predict.predictions, data: lines.test }
    with: *bands

  score:
    uses: chess.score
    in: { predictions: predict.predictions, data: lines.test }

  baselines:
    uses: chess.baselines
    matrix: { baseline: [uniform, frequent] }
    in: { train: lines.train, data: lines.test }
    with: { baseline: "${baseline}" }

  solver_lead:
    uses: chess.compare
    in: { data: lines.test, a: best.winner, b: ranker_predict.predictions }
    with: { metric: solved }

  ranker_lead:
    uses: chess.compare
    in: { data: lines.test, a: ranker_predict.predictions, b: predict.predictions }
    with: { metric: solved }

  verdict:
    uses: gate
    in:
      ranker: ranker_solved.metrics
      student: score.metrics
      solver_lead: solver_lead.metrics
      ranker_lead: ranker_lead.metrics
    gather: { solver: solver_solved.metrics, baselines: baselines.metrics }
    with:
      criteria:
        - name: solver solves 81% of the puzzles in every seed
          metric: solved
          from: solver
          each: seed
          at_least: 0.81
        - name: solver solves more than the ranker
          metric: difference
          from: solver_lead
          end: low
          above: 0
        - name: ranker solves more than the student
          metric: difference
          from: ranker_lead
          end: low
          above: 0
        - name: ranker finds three first moves in four
          metric: first_move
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
    in: { best: best_solved.metrics, ranker: ranker_solved.metrics, student: solved.metrics }
    gather: { solver: solver_solved.metrics }
    with:
      title: Puzzles of the test half
      by: []
      metrics:
        - { name: solved, label: solved whole, format: percent }
        - { name: first_move, label: first move found, format: percent }
      labels: &labels { best: solver's chosen seed, student: GRU student }

  band_results:
    uses: report.sheet
    in: { solver: best_solved.bands }
    with:
      title: Puzzles that the solver's chosen seed solves, by rating
      note: Low and high are the ends of the exact 95% interval.
      columns:
        - { name: band, label: rating }
        - { name: count, label: puzzles }
        - { name: solved, format: percent, decimals: 1 }
        - { name: low, format: percent, decimals: 1 }
        - { name: high, format: percent, decimals: 1 }

  bands:
    uses: report.bars
    in: { best: best_solved.bands, ranker: ranker_solved.bands, student: solved.bands }
    with:
      title: Puzzles solved whole, by rating
      label: band
      value: solved
      low: low
      high: high
      by: port
      order: table
      format: percent
      decimals: 1
      labels: *labels

  reliability:
    uses: report.scatter
    gather: { bins: calibration.reliability }
    with:
      title: Reliability of the solver
      note: >-
        Each dot is a bin of one seed's moves in the test half, and its area grows with their number.
        The temperatures are fitted on the tuning half.
      x: confidence
      y: accuracy
      size: count
      by: calibration
      diagonal: true
      x_label: probability of the chosen move
      y_label: move found
      x_format: percent
      format: percent
      labels: { before: before calibration, after: after calibration }

  solver_curves:
    uses: report.curves
    gather: { solver: solver_fit.log }
    with:
      title: The solver's loss on the training batches
      note: The screen's loss is that of the small ranker which makes the shortlist.
      y: [move_loss, screen_loss]
      y_label: cross-entropy
      smooth: 100
      labels: { move_loss: final choice, screen_loss: screen }

  curves:
    uses: report.curves
    in: { ranker: ranker_fit.log, student: fit.log }
    with:
      title: The other students' loss on the training batches and on the tuning half
      y: [loss, validation_loss]
      y_label: cross-entropy
      smooth: 25
      labels: { loss: training, validation_loss: tuning half, student: GRU student }
