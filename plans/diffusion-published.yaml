version: 1
name: diffusion-published
description: >-
  The protocol of ChessDiffusion (github.com/Ashishkabaab/ChessDiffusion): a transformer of
  31,001,751 parameters learns to undo uniform noise (D3PM, Austin et al. 2021) on positions from
  Lichess puzzles (database.lichess.org, CC0). Samples are scored raw. At full size it needs a GPU.

params:
  size: full # --set size=smoke runs every stage in seconds
  width: { full: 512, smoke: 32 }
  layers: { full: 6, smoke: 1 }
  heads: { full: 16, smoke: 2 }
  timesteps: { full: 1000, smoke: 10 }
  train_rows: { full: 500000, smoke: 512 }
  epochs: { full: 10, smoke: 4 }
  warmup: { full: 100, smoke: 2 }
  segments: { full: 8, smoke: 2 } # for `audit --spot`; at full size each adds 372 MB to the bundle
  samples: { full: 1000, smoke: 20 }
  smooth: { full: 51, smoke: 1 }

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
    with: { train_rows: "${train_rows[size]}", held_out: 0 }

  net:
    uses: model.diffusion_transformer
    with:
      width: "${width[size]}"
      layers: "${layers[size]}"
      heads: "${heads[size]}"
      timesteps: "${timesteps[size]}"

  fit:
    uses: train
    in: { model: net.checkpoint, data: positions.train }
    with:
      epochs: "${epochs[size]}"
      batch: 256
      optimizer: adamw
      lr: 2e-4
      weight_decay: 0.01
      warmup: "${warmup[size]}"
      decay: linear
      clip: 5
      segments: "${segments[size]}"

  sample:
    uses: sample
    in: { model: fit.checkpoint }
    with: { count: "${samples[size]}", posterior: d3pm, greedy_end: true }

  score:
    uses: diffusion.score
    in: { samples: sample.samples, train: positions.train }

  random: # two kings and up to 19 other pieces, anywhere
    uses: diffusion.random

  random_score:
    uses: diffusion.score
    in: { samples: random.samples, train: positions.train }

  validity:
    uses: report.table
    in: { D3PM: score.metrics, random: random_score.metrics }
    with:
      by: []
      title: Validity and novelty
      note: "Raw samples, with 95% intervals. Published: 69.5% valid by the lenient reading, and 16.3% for random boards."
      metrics:
        - { name: valid_lenient, label: "valid, lenient", format: percent, decimals: 1 }
        - { name: valid_strict, label: "valid, strict", format: percent, decimals: 1 }
        - { name: distinct, format: percent, decimals: 1 }
        - { name: new, format: percent, decimals: 1 }
        - { name: phase_gap, label: largest phase gap, format: percent, decimals: 1 }

  divergences:
    uses: report.table
    in: { D3PM: score.metrics, random: random_score.metrics }
    with:
      by: []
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
    in: { D3PM: score.metrics, random: random_score.metrics }
    with:
      by: []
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
    with: { title: "Valid samples beside real positions", panel: quantity, count: count, by: port }

  phases:
    uses: report.bars
    in: { scores: score.phases }
    with:
      title: Phases of valid samples
      label: phase
      value: share
      low: low
      high: high
      marks: data_share
      order: table
      format: percent
      labels: { data_share: training data }

  reasons:
    uses: report.bars
    in: { scores: score.reasons }
    with:
      title: Why samples are invalid
      note: A sample may have several reasons.
      value: strict
      value_label: samples

  curves:
    uses: report.curves
    in: { log: fit.log }
    with: { title: Training loss, smooth: "${smooth[size]}" }

  gallery:
    uses: report.boards
    in: { boards: score.gallery }
    with:
      title: "The first samples of each verdict"
      note: Tinted squares show the fault.
      group: verdict
      caption: [caption, side]
      highlight: squares

  strip:
    uses: report.boards
    in: { boards: sample.strip }
    with: { title: "The first sample being denoised", caption: step, across: 6 }
