version: 1
name: themes-published
description: >-
  The classifier of the themes and openings of Lichess puzzles (database.lichess.org, CC0) from the
  study at github.com/jknoll/chess-theme-classifier. Its input, `board`, is the pieces one move before
  the puzzle starts. Unlike in the study, thresholds are fitted on one half of the held-out rows and
  the other half is scored.

params:
  size: full # which wants GPUs; --set size=smoke trains the same network on a few rows, in seconds
  train_rows: { full: null, smoke: 128 } # null is all
  eval_rows: { full: 2000000, smoke: 100 } # and never more than 15% of the file
  epochs: { full: 10, smoke: 2 }
  batch: { full: 256, smoke: 8 }
  warmup: { full: 1000, smoke: 2 }
  segments: { full: 16, smoke: null } # for `audit --spot`; each adds 59 MB to the bundle
  keep: [] # steps whose checkpoints are kept; a stopped run resumes from its snapshot anyway
  optimizer: lamb # or adam
  reflection: rare # or none
  positive_weights: false # the study found training unstable with both remedies
  sizes: {} # `arbiter stages model.published_classifier` lists them

# It is downloaded once. To use a file of your own: --input puzzles=PATH
inputs:
  puzzles: https://database.lichess.org/lichess_db_puzzle.csv.zst

stages:
  read:
    uses: chess.puzzles
    in: { file: inputs.puzzles }

  split:
    uses: themes.split
    in: { train: read.puzzles, eval: read.puzzles }
    with: { train_rows: "${train_rows[size]}", eval_rows: "${eval_rows[size]}", most_held_out: 0.15 }

  labels:
    uses: themes.labels
    in: { train: split.train }

  reflect:
    uses: themes.reflect
    in: { train: split.train }
    with: { rows: "${reflection}" }

  net:
    uses: model.published_classifier
    matrix: { input: [board] }
    in: { vocabulary: labels.vocabulary }
    with: { sizes: "${sizes}", positive_weights: "${positive_weights}", seed: 17 }

  fit:
    uses: train
    in: { model: net.checkpoint, data: reflect.train, validation: split.tune }
    with:
      epochs: "${epochs[size]}"
      batch: "${batch[size]}"
      optimizer: "${optimizer}"
      lr: 1e-3
      weight_decay: 0.01
      warmup: "${warmup[size]}"
      keep: "${keep}"
      segments: "${segments[size]}"
      seed: 17

  tune:
    uses: predict
    in: { model: fit.checkpoint, data: split.tune }

  predict:
    uses: predict
    in: { model: fit.checkpoint, data: split.test }

  score:
    uses: score.multilabel
    in:
      predictions: predict.predictions
      data: split.test
      tune_predictions: tune.predictions
      tune: split.tune
      vocabulary: labels.vocabulary
    with:
      describe: { input: "${input}" }
      least_tune_support: 3
      least_support: 20
      sets:
        study_themes:
          [pawnEndgame, endgame, middlegame, queenEndgame, rookEndgame, opening, short, bishopEndgame,
           queenRookEndgame, crushing, mate, advantage, backRankMate, long, mateIn2]
        study_openings:
          [Sicilian_Defense, Italian_Game, Ruy_Lopez, Russian_Game, English_Opening, French_Defense,
           Caro-Kann_Defense, Queens_Pawn_Game, Scandinavian_Defense, Kings_Indian_Defense]
      published:
        { pawnEndgame: 0.99, endgame: 0.98, middlegame: 0.96, queenEndgame: 0.95, rookEndgame: 0.93,
          opening: 0.88, short: 0.69, bishopEndgame: 0.64, queenRookEndgame: 0.63, crushing: 0.63,
          mate: 0.60, advantage: 0.54, backRankMate: 0.44, long: 0.41, mateIn2: 0.37,
          Sicilian_Defense: 0.32, Italian_Game: 0.29, Ruy_Lopez: 0.19, Russian_Game: 0.17,
          English_Opening: 0.15, French_Defense: 0.13, Caro-Kann_Defense: 0.13, Queens_Pawn_Game: 0.13,
          Scandinavian_Defense: 0.11, Kings_Indian_Defense: 0.08 }

  results:
    uses: report.table
    gather: { scores: score.metrics, sizes: net.metrics }
    with:
      title: Mean F1 on the scoring half, at thresholds from the tuning half
      note: The study published 0.709 over the 15 themes and 0.170 over the 10 openings, on other rows.
      metrics:
        - { name: f1_macro.study_themes, label: 15 themes, decimals: 3 }
        - { name: f1_macro.study_openings, label: 10 openings, decimals: 3 }
        - { name: f1_macro.theme, label: all themes, decimals: 3 }
        - { name: f1_macro.opening, label: all openings, decimals: 3 }
        - { name: behind_published, label: behind the study on }
        - parameters

  averages:
    uses: report.table
    gather: { scores: score.metrics }
    with:
      title: Averages over all labels
      metrics:
        - { name: precision_micro, label: micro precision, decimals: 3 }
        - { name: recall_micro, label: micro recall, decimals: 3 }
        - { name: f1_micro, label: micro F1, decimals: 3 }
        - { name: f1_macro, label: macro F1, decimals: 3 }
        - { name: f1_weighted, label: weighted F1, decimals: 3 }
        - { name: jaccard_samples, label: Jaccard by row, decimals: 3 }
        - { name: area_macro, label: mean area, decimals: 3 }

  thresholds:
    uses: report.table
    gather: { scores: score.metrics }
    with:
      title: Macro F1 over all themes, by the choice of thresholds
      metrics:
        - { name: f1_macro_fixed.theme, label: fixed at 0.5, decimals: 3 }
        - { name: f1_macro_global.theme, label: global, decimals: 3 }
        - { name: f1_macro_per_label.theme, label: per label, decimals: 3 }
        - { name: always_yes_f1_macro.theme, label: always yes, decimals: 3 }

  by_label:
    uses: report.sheet
    in: { scores: score.labels }
    with:
      title: Labels that at least 20 scored puzzles have, with the input ${input}
      where: { support: { min: 20 } }
      columns:
        - input
        - label
        - support
        - { name: precision, decimals: 3 }
        - { name: recall, decimals: 3 }
        - { name: f1, label: F1, decimals: 3 }
        - { name: always_yes_f1, label: always yes, decimals: 3 }
        - { name: published_f1, label: published, decimals: 2 }
        - { name: area, decimals: 3 }
        - { name: threshold, decimals: 3 }

  by_theme:
    uses: report.bars
    in: { scores: score.labels }
    with:
      title: F1 by theme, with the input ${input}
      where: { group: theme, support: { min: 1 } }
      value: f1
      marks: [always_yes_f1, published_f1]
      labels: &names { f1: F1, always_yes_f1: always yes, published_f1: published }

  top_openings:
    uses: report.bars
    in: { scores: score.labels }
    with:
      title: F1 by opening, with the input ${input}
      note: Of the openings that at least 10 scored puzzles have.
      where: { group: opening, support: { min: 10 } }
      top: 25
      value: f1
      marks: [always_yes_f1, published_f1]
      labels: *names

  all_openings:
    uses: report.bars
    in: { scores: score.labels }
    with:
      title: F1 of every opening that a scored puzzle has, with the input ${input}
      where: { group: opening, support: { min: 1 } }
      value: f1
      marks: always_yes_f1
      labels: *names

  by_support:
    uses: report.scatter
    in: { scores: score.labels }
    with:
      title: F1 against support, with the input ${input}
      where: { support: { min: 1 } }
      x: support
      y: f1
      log_x: true
      by: group
      label: label
      labels: *names

  best_curves:
    uses: report.panels
    in: { curves: score.curves }
    with:
      title: The 25 best precision-recall curves, with the input ${input}
      note: Of the labels that at least 20 scored puzzles have.
      panel: label
      x: recall
      y: precision
      x_range: [0, 1]
      y_range: [0, 1]
      details: [{ name: f1, label: F1, decimals: 2 }, { name: area, decimals: 2 }]

  counts:
    uses: report.bars
    in: { vocabulary: labels.vocabulary }
    with: { title: Training rows by theme, where: { group: theme }, value: count }

  together:
    uses: report.heatmap
    in: { pairs: labels.pairs }
    with:
      title: Training rows that have two themes
      where: { group: theme, other_group: theme }
      row: label
      column: other
      value: count
      log: true
      top: 30

  reflections:
    uses: report.boards
    in: { examples: reflect.examples }
    with:
      title: Boards beside their reflections
      note: The opponent's move is tinted, and the arrow is the answer. Only tags that a reflection changes are shown.
      caption: [view, tags]
      highlight: last_move
      arrow: answer

  architecture:
    uses: report.network
    in: { layers: net.layers }
    with:
      title: The network for the input ${input}

  losses:
    uses: report.curves
    gather: { logs: fit.log }
    with:
      title: Loss on the training batches and on the tuning half
      y: [loss, validation_loss]
      y_label: mean cross-entropy
      log_y: true
      labels: { loss: training, validation_loss: tuning half }
