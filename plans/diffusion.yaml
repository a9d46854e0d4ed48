version: 1
name: diffusion
description: >-
  Can a small network learn what a valid chess position looks like without being told the rules?
  It learns to restore masked positions from Lichess puzzles (database.lichess.org, CC0), beside a
  twin that learns to undo uniform noise. Samples are scored raw: nothing is repaired or rejected.
  The question, the scores and the published figures are those of ChessDiffusion
  (github.com/Ashishkabaab/ChessDiffusion).

params:
  train_rows: 500000
  steps: 12000
  segments: 8 # for `audit --spot`; each adds three times the checkpoint to the bundle
  samples: 1000
  sampling_steps: 73 # one for each token, and one to draft the side to move

# It is downloaded once. To use a file of your own: --input puzzles=PATH
inputs:
  puzzles: https://database.lichess.org/lichess_db_puzzle.csv.zst

stages:
  read:
    uses: chess.puzzles
    in: { file: inputs.puzzles }

  positions:
    uses: diffusion.tokens
    in: { puzzles: read.puzzles }
    with: { train_rows: "${train_rows}" }

  net:
    uses: model.denoiser
    matrix: { arm: [masked, uniform] }
    with: { noise: "${arm}", seed: 17 }

  fit:
    uses: train
    in: { model: net.checkpoint, data: positions.train, validation: positions.validation }
    with:
      steps: "${steps}"
      batch: 64
      shards: 2
      optimizer: adamw
      lr: 6e-3
      betas: [0.9, 0.98]
      weight_decay: 0.01
      warmup: 50
      decay: linear
      clip: 1
      validate_every: 1000
      segments: "${segments}"
      seed: 17

  draw:
    uses: sample
    in: { model: fit.checkpoint }
    with: { count: "${samples}", steps: "${sampling_steps}" }

  ask:
    uses: sample
    in: { model: fit.checkpoint }
    with:
      count: "${samples}"
      steps: "${sampling_steps}"
      phases: [opening, middlegame, endgame]
      guidance: 1 # steers the masked arm; uniform noise has no guide
      seed: 1

  score:
    uses: diffusion.score
    in: { samples: draw.samples, train: positions.train }

  ask_score:
    uses: diffusion.score
    in: { samples: ask.samples, train: positions.train }

  random: # two kings and up to 19 other pieces, anywhere
    uses: diffusion.random

  random_score:
    uses: diffusion.score
    in: { samples: random.samples, train: positions.train }

  verdict:
    uses: gate
    gather: { unconditional: score.metrics, conditional: ask_score.metrics }
    with:
      criteria:
        - name: valid by the lenient reading
          metric: valid_lenient
          from: unconditional
          where: { arm: masked }
          at_least: 0.90
        - name: valid by the strict reading
          metric: valid_strict
          from: unconditional
          where: { arm: masked }
          at_least: 0.85
        - name: absent from the training set
          metric: new
          from: unconditional
          where: { arm: masked }
          at_least: 0.99
        - name: white pawns as in the data
          metric: kl_white_pawns
          from: unconditional
          where: { arm: masked }
          at_most: 0.03
        - name: material balance as in the data
          metric: kl_balance
          from: unconditional
          where: { arm: masked }
          at_most: 0.25
        - name: passed pawns as in the data
          metric: kl_passed_pawns
          from: unconditional
          where: { arm: masked }
          at_most: 0.02
        - name: total material as in the data
          metric: kl_total_material
          from: unconditional
          where: { arm: masked }
          at_most: 0.30
        - name: phases as in the data
          metric: phase_gap
          from: unconditional
          where: { arm: masked }
          at_most: 0.05
        - name: every phase on request
          metric: delivered_least
          from: conditional
          where: { arm: masked }
          at_least: 0.90

  validity:
    uses: report.table
    gather: { scores: score.metrics }
    in: { random: random_score.metrics }
    with:
      title: Validity and novelty
      note: "Raw samples, with 95% intervals. Published: 69.5% valid by the lenient reading, and 16.3% for random boards."
      metrics:
        - { name: valid_lenient, label: "valid, lenient", format: percent, decimals: 1 }
        - { name: valid_strict, label: "valid, strict", format: percent, decimals: 1 }
        - { name: distinct, format: percent, decimals: 1 }
        - { name: new, format: percent, decimals: 1 }
        - { name: phase_gap, label: largest phase gap, format: percent, decimals: 1 }
        - { name: white_to_move, label: White to move, format: percent, decimals: 1 }

  divergences:
    uses: report.table
    gather: { scores: score.metrics }
    in: { random: random_score.metrics }
    with:
      title: KL divergence from the training data, as published
      note: "Each floor is the score of as many real positions. Published: white pawns 0.092, balance 0.572, passed pawns 0.010, total material 3.217."
      metrics:
        - { name: kl_white_pawns, label: white pawns, decimals: 3 }
        - { name: kl_white_pawns_floor, label: pawns floor, decimals: 3 }
        - { name: kl_balance, label: balance, decimals: 3 }
        - { name: kl_balance_floor, label: balance floor, decimals: 3 }
        - { name: kl_passed_pawns, label: passed pawns, decimals: 3 }
        - { name: kl_passed_pawns_floor, label: passed floor, decimals: 3 }
        - { name: kl_total_material, label: total material, decimals: 3 }
        - { name: kl_total_material_floor, label: total floor, decimals: 3 }

  smoothed:
    uses: report.table
    gather: { scores: score.metrics }
    in: { random: random_score.metrics }
    with:
      title: KL divergence from the training data, smoothed
      note: Half a count is added to every bin, so that empty bins do not decide the result.
      metrics:
        - { name: kl_white_pawns_smoothed, label: white pawns, decimals: 3 }
        - { name: kl_white_pawns_smoothed_floor, label: pawns floor, decimals: 3 }
        - { name: kl_balance_smoothed, label: balance, decimals: 3 }
        - { name: kl_balance_smoothed_floor, label: balance floor, decimals: 3 }
        - { name: kl_passed_pawns_smoothed, label: passed pawns, decimals: 3 }
        - { name: kl_passed_pawns_smoothed_floor, label: passed floor, decimals: 3 }
        - { name: kl_total_material_smoothed, label: total material, decimals: 3 }
        - { name: kl_total_material_smoothed_floor, label: total floor, decimals: 3 }

  histograms:
    uses: report.histograms
    in: { data: random_score.data_histograms, generated: score.histograms, random: random_score.histograms }
    with: { title: "Valid samples beside real positions: ${arm}", panel: quantity, count: count, by: port }

  curves:
    uses: report.curves
    in: { log: fit.log }
    with:
      title: "Loss: ${arm}"
      note: The arms minimise different losses, so their curves do not compare.
      y: [loss, validation_loss]
      y_label: loss
      smooth: 201
      raw: validation_loss
      labels: { loss: training, validation_loss: held out }

  phases:
    uses: report.bars
    gather: { scores: score.phases }
    with:
      title: Phases of valid samples
      label: phase
      value: share
      low: low
      high: high
      by: arm
      marks: data_share
      order: table
      format: percent
      labels: { data_share: training data }

  delivery:
    uses: report.bars
    gather: { scores: ask_score.phases }
    with:
      title: Valid samples in the phase asked for
      label: phase
      note: The masked arm is guided by its own guesses under the other phases; the uniform arm is not.
      value: delivered
      by: arm
      order: table
      format: percent

  reasons:
    uses: report.bars
    gather: { scores: score.reasons }
    with:
      title: Why samples are invalid
      note: A sample may have several reasons.
      value: strict
      by: arm
      value_label: samples

  gallery:
    uses: report.boards
    in: { boards: score.gallery }
    with:
      title: "The first samples of each verdict: ${arm}"
      note: Tinted squares show the fault.
      group: verdict
      caption: [caption, side]
      highlight: squares

  strip:
    uses: report.boards
    in: { boards: draw.strip }
    with: { title: "The first sample being denoised: ${arm}", caption: step, across: 6 }
