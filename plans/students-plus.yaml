version: 1
name: students-plus
description: >-
  How much better does a student imitate a chess engine if it scores each legal move by what the move
  does? The ranker stands beside the GRU of the study chess-student-v1 in OpenJev
  (github.com/kw2828/OpenJev), at that study's budget and at a large one, and then plays 200 games
  against a one-ply material player. Agreement with the teacher on a development set is not playing
  strength. Only the large ranker's probabilities are calibrated.

params:
  teacher: stockfish # a UCI engine, or `builtin`; the gates are set for Stockfish
  positions: 262144 # the large budget
  epochs: 4
  segments: 4 # for `audit --spot`; each adds three times the checkpoint to the bundle
  tuning: 8192 # positions for choosing settings and for calibration
  games: 200

stages:
  published: # the data of plans/students.yaml; its `dev` scores every model
    uses: chess.selfplay
    with:
      teacher: "${teacher}"
      nodes: 2000
      plies: 40
      random_moves: 0.5
      train: 4096
      train_games: 160
      dev: 1024
      dev_games: 64

  large: # other games, without any state of that set; its own `dev` is for tuning and calibration
    uses: chess.selfplay
    in: { exclude: published.dev }
    cores: 16 # or all there are: this is most of the work, and would otherwise share them at its start
    with:
      teacher: "${teacher}"
      nodes: 2000
      plies: 40
      random_moves: 0.5
      train: "${positions}"
      train_games: 100000
      dev: "${tuning}"
      dev_games: 100000
      seed: 1
      hash: 1 # ample for 2,000 nodes, and quicker to clear

  ranker:
    uses: model.ranker
    matrix: { seed: &seeds [17, 29, 43] }
    with: { seed: "${seed}" }

  gru:
    uses: model.student
    matrix: { seed: *seeds }
    with: { core: gru, seed: "${seed}" }

  ranker_large: # the first trained model, which `arbiter predict` and `arbiter play` take
    uses: train
    in: { model: ranker.checkpoint, data: large.train, validation: large.dev }
    with:
      epochs: "${epochs}"
      batch: 256
      optimizer: adamw
      lr: 1e-2
      epsilon: 3e-4 # so that a rare fact moves its weights less than a common one
      weight_decay: 0.2
      decay: linear
      clip: 1
      segments: "${segments}"
      seed: "${seed}"

  ranker_published: # 192 updates
    uses: train
    in: { model: ranker.checkpoint, data: published.train }
    with:
      epochs: 3
      batch: 64
      optimizer: adamw
      lr: 1e-2
      epsilon: 1e-3
      weight_decay: 2
      decay: linear
      clip: 1
      seed: "${seed}"

  gru_large:
    uses: train
    in: { model: gru.checkpoint, data: large.train, validation: large.dev }
    with: { epochs: "${epochs}", batch: 256, optimizer: adam, lr: 5e-3, decay: linear, clip: 1, seed: "${seed}" }

  gru_published: # 192 updates, as published
    uses: train
    in: { model: gru.checkpoint, data: published.train }
    with: { epochs: 3, batch: 64, optimizer: adam, lr: 1e-3, clip: 1, seed: "${seed}" }

  ranker_large_predict: { uses: predict, in: { model: ranker_large.checkpoint, data: published.dev } }
  ranker_published_predict: { uses: predict, in: { model: ranker_published.checkpoint, data: published.dev } }
  gru_large_predict: { uses: predict, in: { model: gru_large.checkpoint, data: published.dev } }
  gru_published_predict: { uses: predict, in: { model: gru_published.checkpoint, data: published.dev } }

  ranker_large_score: { uses: chess.score, in: { predictions: ranker_large_predict.predictions, data: published.dev } }
  ranker_published_score: { uses: chess.score, in: { predictions: ranker_published_predict.predictions, data: published.dev } }
  gru_large_score: { uses: chess.score, in: { predictions: gru_large_predict.predictions, data: published.dev } }
  gru_published_score: { uses: chess.score, in: { predictions: gru_published_predict.predictions, data: published.dev } }

  # The ranker's lead, paired by position. One game's positions are alike, so a game is one observation.
  large_compare:
    uses: score.compare
    in: { truth: published.dev, a: ranker_large_predict.predictions, b: gru_large_predict.predictions }
    with: &agreement { metric: exact_match, normalize: spacing, target: move, prediction: move, group: game }

  published_compare:
    uses: score.compare
    in: { truth: published.dev, a: ranker_published_predict.predictions, b: gru_published_predict.predictions }
    with: *agreement

  baselines:
    uses: chess.baselines
    matrix: { baseline: [uniform, frequent] }
    in: { train: published.train, data: published.dev }
    with: { baseline: "${baseline}" }

  tuning_predict:
    uses: predict
    in: { model: ranker_large.checkpoint, data: large.dev }

  calibration:
    uses: chess.calibrate
    in:
      tune: large.dev
      tune_predictions: tuning_predict.predictions
      data: published.dev
      predictions: ranker_large_predict.predictions

  match:
    uses: arena.play
    matrix: { player: [ranker] }
    in: { player: ranker_large.checkpoint, player_calibration: calibration.metrics }
    with: { player_name: "${player}", opponent: material, games: "${games}", opening_plies: 4, plies: 300 }

  match_score:
    uses: arena.score
    in: { games: match.games }

  gru_match:
    uses: arena.play
    matrix: { player: [GRU] }
    in: { player: gru_large.checkpoint }
    with: { player_name: "${player}", opponent: material, games: "${games}", opening_plies: 4, plies: 300 }

  gru_match_score:
    uses: arena.score
    in: { games: gru_match.games }

  verdict:
    uses: gate
    gather:
      published: ranker_published_score.metrics
      large: ranker_large_score.metrics
      match: match_score.metrics
      published_lead: published_compare.metrics
      large_lead: large_compare.metrics
    with:
      criteria:
        - { name: agreement at the published budget, metric: agreement, from: published, at_least: 0.40 }
        - { name: agreement at the large budget, metric: agreement, from: large, at_least: 0.48 }
        - { name: score against material in every seed, metric: score, from: match, each: seed, at_least: 0.75 }
        - name: the ranker leads the GRU at the published budget, by the whole interval in every seed
          metric: difference
          from: published_lead
          end: low
          each: seed
          above: 0
        - name: the ranker leads the GRU at the large budget, by the whole interval in every seed
          metric: difference
          from: large_lead
          end: low
          each: seed
          above: 0

  results:
    uses: report.table
    gather: &scores
      ranker_large: ranker_large_score.metrics
      ranker_published: ranker_published_score.metrics
      gru_large: gru_large_score.metrics
      gru_published: gru_published_score.metrics
      baselines: baselines.metrics
    with:
      title: Agreement with the teacher on the development set
      note: This is not playing strength. The NLL is that before calibration.
      by: []
      metrics:
        - { name: agreement, format: percent }
        - { name: nll, label: target NLL, decimals: 3 }
      labels: &labels
        name: student
        ranker_large: ranker, large budget
        ranker_published: ranker, published budget
        gru_large: GRU, large budget
        gru_published: GRU, published budget
        uniform: uniform move
        frequent: frequent move

  compare_results:
    uses: report.table
    gather: { large: large_compare.metrics, published: published_compare.metrics }
    with:
      title: The ranker's agreement minus the GRU's, with 95% intervals
      note: The test is paired by position, and counts each game as one observation.
      by: seed
      metrics:
        - { name: difference, from: published, label: published budget, format: percent }
        - { name: difference, from: large, label: large budget, format: percent }

  match_results:
    uses: report.table
    gather: { ranker: match_score.metrics, gru: gru_match_score.metrics }
    with:
      title: Games against the material player, at the large budget
      note: A game that reaches 300 plies is unfinished. It is no draw, and the score leaves it out.
      by: [player, seed]
      metrics:
        - { name: score, format: percent, decimals: 1 }
        - wins
        - draws
        - losses
        - unfinished

  calibration_results:
    uses: report.table
    gather: { calibration: calibration.metrics }
    with:
      title: Calibration of the large ranker
      note: The temperature is fitted on the tuning set. The other columns are measured on the development set.
      by: seed
      metrics:
        - { name: temperature, decimals: 3 }
        - { name: nll_before, label: NLL before, decimals: 3 }
        - { name: nll_after, label: NLL after, decimals: 3 }
        - { name: calibration_error_before, label: error before, format: percent }
        - { name: calibration_error_after, label: error after, format: percent }

  seeds:
    uses: report.points
    gather: *scores
    with: { title: Agreement in each seed, metric: agreement, format: percent, by: [], labels: *labels }

  reliability:
    uses: report.scatter
    gather: { bins: calibration.reliability }
    with:
      title: Reliability of the large ranker, seed 17
      note: Each dot is a bin of development positions, and its area grows with their number.
      where: { seed: 17 }
      x: confidence
      y: accuracy
      size: count
      by: calibration
      join: true
      diagonal: true
      x_label: probability of the chosen move
      y_label: agreement with the teacher
      x_format: percent
      format: percent
      labels: { before: before calibration, after: after calibration }

  curves:
    uses: report.curves
    gather: { ranker_large: ranker_large.log, ranker_published: ranker_published.log }
    with: { title: The ranker's training loss, smooth: 25, labels: *labels }

  first_game:
    uses: arena.game
    matrix: { seed: [17] }
    in: { games: match.games }
    with: { game: 1 }

  replay:
    uses: report.replay
    in: { plies: first_game.plies }
    with: { title: The first game of the large ranker, note: It is the first of the match and was not chosen for its result. }
