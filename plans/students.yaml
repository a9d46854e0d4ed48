version: 1
name: students
description: >-
  Does a sparse signed circuit imitate a chess engine better than a rewired copy of itself? This
  follows the protocol of the study chess-student-v1 in OpenJev (github.com/kw2828/OpenJev), whose
  teacher was Stockfish. The scores are agreement with the teacher on a development set, not playing
  strength, and the probabilities are uncalibrated.

params:
  teacher: builtin # or a UCI engine: --set teacher=stockfish

stages:
  games:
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

  net:
    uses: model.student
    matrix: { arm: [circuit, rewired, gru], seed: [17, 29, 43] }
    with: { core: "${arm}", seed: "${seed}" }

  fit: # reads `net`, so it inherits arm and seed: nine nodes of 192 updates
    uses: train
    in: { model: net.checkpoint, data: games.train }
    with: { epochs: 3, batch: 64, optimizer: adam, lr: 1e-3, clip: 1, seed: "${seed}" }

  predict:
    uses: predict
    in: { model: fit.checkpoint, data: games.dev }

  score:
    uses: chess.score
    in: { predictions: predict.predictions, data: games.dev }

  baselines:
    uses: chess.baselines
    matrix: { baseline: [uniform, frequent] }
    in: { train: games.train, data: games.dev }
    with: { baseline: "${baseline}" }

  verdict:
    uses: gate
    gather: { scores: score.metrics }
    with:
      criteria:
        - name: circuit is 3 points above rewired
          metric: agreement
          where: { arm: circuit }
          minus: { arm: rewired }
          at_least: 0.03
        - name: circuit is at most 3 points below GRU
          metric: agreement
          where: { arm: circuit }
          minus: { arm: gru }
          at_least: -0.03
        - name: no seed is over 5 points below rewired
          metric: agreement
          where: { arm: circuit }
          minus: { arm: rewired }
          each: seed
          at_least: -0.05
        - name: value MAE is at most 0.03 above rewired
          metric: value_mae
          where: { arm: circuit }
          minus: { arm: rewired }
          at_most: 0.03

  results:
    uses: report.table
    gather: { scores: score.metrics, baselines: baselines.metrics }
    with:
      title: Agreement with the teacher on the development set
      note: This is not playing strength, and the probabilities behind the NLL are uncalibrated.
      by: arm
      metrics:
        - { name: agreement, format: percent }
        - { name: nll, label: target NLL }
        - { name: value_mae, label: value MAE }
        - { name: value_mse, label: value MSE }
      labels: { gru: GRU, uniform: uniform move, frequent: frequent move }

  seeds:
    uses: report.points
    gather: { scores: score.metrics, baselines: baselines.metrics }
    with:
      title: Agreement in each seed
      metric: agreement
      format: percent
      by: arm
      labels: { gru: GRU, uniform: uniform move, frequent: frequent move }

  curves:
    uses: report.curves
    gather: { logs: fit.log }
    with: { title: Training loss, by: arm, smooth: 9, labels: { gru: GRU } }
