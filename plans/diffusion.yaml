version: 1
name: diffusion
description: >-
  Can a small network learn what a valid chess position looks like without being told the rules?
  It learns to restore masked positions from Lichess puzzles (database.lichess.org, CC0). Two
  baselines have the same training budget: the network without its pairwise potentials, and that
  network under uniform noise. Every sample is scored, and no rule of chess repairs or rejects one.
  The question, the scores and the published figures are those of ChessDiffusion
  (github.com/Ashishkabaab/ChessDiffusion).

params:
  train_rows: 500000
  steps: 12000
  seeds: [17, 29, 43]
  segments: 8 # for `audit --spot`; each adds three times the checkpoint to the bundle
  samples: 1000
  tuning_samples: 2000
  large_samples: 5000
  sampling_steps: 73 # one for each token, and one to draft the side to move
  review_steps: 137 # the same, and a second look at each square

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

  # Our model. One of its training seeds is chosen on samples that are used for nothing else.

  potentials_net:
    uses: model.denoiser
    matrix: { seed: "${seeds}" }
    with: { potentials: true, seed: "${seed}" }

  potentials_fit:
    uses: train
    in: { model: potentials_net.checkpoint, data: positions.train, validation: positions.validation }
    with:
      <<: &training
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
      seed: "${seed}"

  tuning_sample:
    uses: sample
    in: { model: potentials_fit.checkpoint }
    with:
      <<: &review
        count: "${samples}"
        steps: "${review_steps}"
        remask: 1
        doubt: 0.001
        min_probability: 0.001
        greedy_end: false # the draft of the side to move stands, unless it is doubted
      count: "${tuning_samples}"
      seed: 100

  tuning_score:
    uses: diffusion.score
    in: { samples: tuning_sample.samples, train: positions.train }

  best:
    uses: select
    gather: { scores: tuning_score.metrics, candidates: potentials_fit.checkpoint }
    with: { metric: kl_passed_pawns_smoothed, best: min, choose: [seed] }

  sample:
    uses: sample
    in: { model: best.winner }
    with: { <<: *review, seed: 0 }

  score:
    uses: diffusion.score
    in: { samples: sample.samples, train: positions.train }

  phase_sample:
    uses: sample
    in: { model: best.winner }
    with: { <<: *review, phases: [opening, middlegame, endgame], guidance: 1, seed: 1 }

  phase_score:
    uses: diffusion.score
    in: { samples: phase_sample.samples, train: positions.train }

  large_sample: # its divergences depend less on empty bins
    uses: sample
    in: { model: best.winner }
    with: { <<: *review, count: "${large_samples}", seed: 2 }

  large_score:
    uses: diffusion.score
    in: { samples: large_sample.samples, train: positions.train }

  seeds_sample: # every trained model, each with its own sampling seed
    uses: sample
    in: { model: potentials_fit.checkpoint }
    with: { <<: *review, seed: "${seed}" }

  seeds_score:
    uses: diffusion.score
    in: { samples: seeds_sample.samples, train: positions.train }

  unreviewed_sample: # the chosen model, with no second look and no truncation
    uses: sample
    in: { model: best.winner }
    with: { count: "${samples}", steps: "${sampling_steps}", doubt: 0.001, greedy_end: false }

  unreviewed_score:
    uses: diffusion.score
    in: { samples: unreviewed_sample.samples, train: positions.train }

  # The baselines, with one training seed.

  net:
    uses: model.denoiser
    matrix: { arm: [masked, uniform] }
    with: { noise: "${arm}", seed: 17 }

  fit:
    uses: train
    in: { model: net.checkpoint, data: positions.train, validation: positions.validation }
    with: { <<: *training, seed: 17 }

  masked_sample:
    uses: sample
    matrix: { arm: [masked] }
    in: { model: fit.checkpoint }
    with: { count: "${samples}", steps: "${sampling_steps}" }

  masked_score:
    uses: diffusion.score
    in: { samples: masked_sample.samples, train: positions.train }

  uniform_sample:
    uses: sample
    matrix: { arm: [uniform] }
    in: { model: fit.checkpoint }
    with: { count: "${samples}", steps: "${sampling_steps}" }

  uniform_score:
    uses: diffusion.score
    in: { samples: uniform_sample.samples, train: positions.train }

  reviewed_sample: # the masked baseline with our sampler, but its own last word on the side to move
    uses: sample
    matrix: { arm: [masked] }
    in: { model: fit.checkpoint }
    with: { <<: *review, greedy_end: true }

  reviewed_score:
    uses: diffusion.score
    in: { samples: reviewed_sample.samples, train: positions.train }

  random: # two kings and up to 19 other pieces, anywhere
    uses: diffusion.random

  random_score:
    uses: diffusion.score
    in: { samples: random.samples, train: positions.train }

  # Paired tests of strict validity.

  compare_potentials:
    uses: diffusion.compare
    in: { a: sample.samples }
    gather: { b: reviewed_sample.samples }

  compare_review:
    uses: diffusion.compare
    in: { a: sample.samples, b: unreviewed_sample.samples }

  compare_noise:
    uses: diffusion.compare
    gather: { a: masked_sample.samples, b: uniform_sample.samples }

  verdict:
    uses: gate
    in:
      unconditional: score.metrics
      large: large_score.metrics
      conditional: phase_score.metrics
      potentials: compare_potentials.metrics
      review: compare_review.metrics
      noise: compare_noise.metrics
    gather: { seeds: seeds_score.metrics }
    with:
      criteria:
        - { name: valid by the strict reading, metric: valid_strict, from: unconditional, at_least: 0.99 }
        - { name: absent from the training set, metric: new, from: unconditional, at_least: 0.99 }
        - { name: white pawns as in the data, metric: kl_white_pawns, from: unconditional, at_most: 0.03 }
        - { name: material balance as in the data, metric: kl_balance, from: unconditional, at_most: 0.25 }
        - { name: passed pawns as in the data, metric: kl_passed_pawns, from: unconditional, at_most: 0.02 }
        - { name: total material as in the data, metric: kl_total_material, from: unconditional, at_most: 0.30 }
        - { name: phases as in the data, metric: phase_gap, from: unconditional, at_most: 0.05 }
        - { name: every phase on request, metric: delivered_least, from: conditional, at_least: 0.90 }
        - { name: valid with every training seed, metric: valid_strict, from: seeds, each: seed, at_least: 0.99 }
        - { name: "large draw: valid beyond chance", metric: valid_strict, from: large, end: low, at_least: 0.99 }
        # These four bounds are what the masked baseline scored on 1,000 samples in an earlier run.
        - { name: "large draw: white pawns", metric: kl_white_pawns, from: large, at_most: 0.009 }
        - { name: "large draw: material balance", metric: kl_balance, from: large, at_most: 0.225 }
        - { name: "large draw: passed pawns", metric: kl_passed_pawns, from: large, at_most: 0.007 }
        - { name: "large draw: total material", metric: kl_total_material, from: large, at_most: 0.218 }
        - { name: the potentials help, metric: difference, from: potentials, end: low, above: 0 }
        - { name: the review helps, metric: difference, from: review, end: low, above: 0 }
        - { name: masking beats uniform noise, metric: difference, from: noise, end: low, above: 0 }

  validity:
    uses: report.table
    in: &scores
      ours: score.metrics
      ours_large: large_score.metrics
      ours_unreviewed: unreviewed_score.metrics
      random: random_score.metrics
    gather: &gathered_scores
      ours_seeds: seeds_score.metrics
      masked: masked_score.metrics
      masked_reviewed: reviewed_score.metrics
      uniform: uniform_score.metrics
    with:
      by: []
      labels: &rows
        ours: potentials
        ours_large: "potentials, large draw"
        ours_unreviewed: "potentials, no review"
        ours_seeds: "potentials, all seeds"
        masked_reviewed: "masked, with review"
      title: Validity and novelty
      note: "Raw samples, with 95% intervals. Published, from other puzzles and with no board geometry built in: 69.5% valid by the lenient reading, and 16.3% for random boards."
      metrics:
        - { name: valid_lenient, label: "valid, lenient", format: percent, decimals: 1 }
        - { name: valid_strict, label: "valid, strict", format: percent, decimals: 1 }
        - { name: distinct, format: percent, decimals: 1 }
        - { name: new, format: percent, decimals: 1 }
        - { name: phase_gap, label: largest phase gap, format: percent, decimals: 1 }
        - { name: white_to_move, label: White to move, format: percent, decimals: 1 }

  divergences:
    uses: report.table
    in: *scores
    gather: *gathered_scores
    with:
      by: []
      labels: *rows
      title: KL divergence from the training data, as published
      note: "Each floor is the score of as many real positions. Published, from other puzzles and with no board geometry built in: white pawns 0.092, balance 0.572, passed pawns 0.010, total material 3.217."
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
    in: *scores
    gather: *gathered_scores
    with:
      by: []
      labels: *rows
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

  tests:
    uses: report.table
    in: { potentials: compare_potentials.metrics, review: compare_review.metrics, noise: compare_noise.metrics }
    with:
      by: []
      title: Paired tests of strict validity
      labels:
        potentials: "potentials (a) against masked (b), both with review"
        review: "potentials with review (a) against without (b)"
        noise: "masked (a) against uniform (b)"
      metrics:
        - { name: a, format: percent, decimals: 1 }
        - { name: b, format: percent, decimals: 1 }
        - { name: difference, format: percent, decimals: 1 }
        - { name: p_value, label: p, format: scientific, decimals: 1 }

  histograms:
    uses: report.histograms
    in: { data: random_score.data_histograms, generated: score.histograms, random: random_score.histograms }
    with: { title: Valid samples beside real positions, panel: quantity, count: count, by: port }

  curves:
    uses: report.curves
    gather: { log: potentials_fit.log }
    with: { title: Training loss on the squares, y: square_loss, y_label: loss, by: seed, smooth: 201 }

  baseline_curves:
    uses: report.curves
    in: { log: fit.log }
    with:
      title: "Loss of the baseline: ${arm}"
      note: The models minimise different losses, so their curves do not compare.
      y: [loss, validation_loss]
      y_label: loss
      smooth: 201
      raw: validation_loss
      labels: { loss: training, validation_loss: held out }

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

  delivery:
    uses: report.bars
    in: { scores: phase_score.phases }
    with: { title: Valid samples in the phase asked for, label: phase, value: delivered, order: table, format: percent }

  reasons:
    uses: report.bars
    in: { ours: score.reasons, ours_unreviewed: unreviewed_score.reasons }
    gather: { masked: masked_score.reasons, uniform: uniform_score.reasons }
    with:
      title: Why samples are invalid
      note: A sample may have several reasons.
      value: strict
      by: port
      value_label: samples
      labels: { ours: potentials, ours_unreviewed: "potentials, no review" }

  gallery:
    uses: report.boards
    in: { boards: score.gallery }
    with:
      title: The first samples of each verdict
      note: Tinted squares show the fault.
      group: verdict
      caption: [caption, side]
      highlight: squares

  strip:
    uses: report.boards
    in: { boards: sample.strip }
    with: { title: The first sample being denoised and reviewed, caption: step, across: 6 }
