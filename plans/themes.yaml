version: 1
name: themes
description: >-
  Classifiers of the themes and openings of Lichess puzzles (database.lichess.org, CC0), after the
  study at github.com/jknoll/chess-theme-classifier, with a network made for two cores. The input
  `position` is all that is known when a puzzle starts, `line` adds the solution, and `board` is the
  pieces one move early, as in the study. Thresholds are fitted on one half of the held-out puzzles,
  and the other half is scored. The published figures come from other rows, and each of them is the
  best over thresholds on the scored rows themselves.

params:
  train_rows: 500000
  epochs: 3
  batch: 1024
  segments: 4 # for `audit --spot`; each adds three times the checkpoint to the bundle
  ablation_share: 0.15 # of the training rows
  ablation_steps: 800
  sizes: {} # `arbiter stages model.classifier` lists them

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

  split: # `tune` is for thresholds and settings, and `test` only for the final score
    uses: themes.split
    in: { train: train_puzzles.puzzles, eval: eval_puzzles.puzzles }
    with: { train_rows: "${train_rows}", eval_rows: 12000 }

  labels:
    uses: themes.labels
    in: { train: split.train }

  reflect:
    uses: themes.reflect
    in: { train: split.train }

  net:
    uses: model.classifier
    matrix: { input: [position, line, board] }
    in: { vocabulary: labels.vocabulary }
    with: { input: "${input}", sizes: "${sizes}", seed: 17 }

  fit:
    uses: train
    in: { model: net.checkpoint, data: reflect.train, validation: split.tune }
    with: &training
      epochs: "${epochs}"
      batch: "${batch}"
      optimizer: adamw
      lr: 4e-3
      weight_decay: 0.1
      warmup: 30
      decay: linear
      validate_every: 200
      segments: "${segments}"
      seed: 17

  tune:
    uses: predict
    in: { model: fit.checkpoint, data: split.tune }

  guess:
    uses: predict
    in: { model: fit.checkpoint, data: split.test }

  score:
    uses: score.multilabel
    in:
      predictions: guess.predictions
      data: split.test
      tune_predictions: tune.predictions
      tune: split.tune
      vocabulary: labels.vocabulary
    with: &scoring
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

  verdict:
    uses: gate
    gather: { scores: score.metrics }
    with:
      criteria:
        - name: position, mean F1 over the study's 15 themes
          metric: f1_macro.study_themes
          where: { input: position }
          at_least: 0.86
        - name: position, mean F1 over the study's 10 openings
          metric: f1_macro.study_openings
          where: { input: position }
          at_least: 0.45
        - name: position is behind the study on none of the 25
          metric: behind_published
          where: { input: position }
          at_most: 0
        - name: line, mean F1 over the study's 15 themes
          metric: f1_macro.study_themes
          where: { input: line }
          at_least: 0.95

  # The two remedies against imbalance, alone and together, on a part of the training rows.
  ablation_rows:
    uses: table.sample
    in: { table: split.train }
    with: { fraction: "${ablation_share}" }

  ablation_reflect:
    uses: themes.reflect
    matrix: { reflection: [none, rare] }
    in: { train: ablation_rows.table }
    with: { rows: "${reflection}" }

  ablation_labels:
    uses: themes.labels
    in: { train: ablation_rows.table }

  ablation_net:
    uses: model.classifier
    matrix: { input: [position], weights: [false, true] }
    in: { vocabulary: ablation_labels.vocabulary }
    with: { input: "${input}", sizes: "${sizes}", positive_weights: "${weights}", seed: 17 }

  ablation_fit:
    uses: train
    in: { model: ablation_net.checkpoint, data: ablation_reflect.train }
    with: { <<: *training, epochs: null, steps: "${ablation_steps}", batch: 256, segments: null }

  ablation_tune:
    uses: predict
    in: { model: ablation_fit.checkpoint, data: split.tune }

  ablation_guess:
    uses: predict
    in: { model: ablation_fit.checkpoint, data: split.test }

  ablation_score:
    uses: score.multilabel
    in:
      predictions: ablation_guess.predictions
      data: split.test
      tune_predictions: ablation_tune.predictions
      tune: split.tune
      vocabulary: ablation_labels.vocabulary
    with: *scoring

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

  ablations:
    uses: report.table
    gather: { scores: ablation_score.metrics }
    with:
      title: Reflection and positive weights, on a part of the training rows
      note: One seed each, and the same number of steps.
      metrics:
        - { name: f1_macro.study_themes, label: 15 themes, decimals: 3 }
        - { name: f1_macro.study_openings, label: 10 openings, decimals: 3 }
        - { name: f1_macro.theme, label: all themes, decimals: 3 }
        - { name: f1_macro_fixed.theme, label: all themes at 0.5, decimals: 3 }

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

  against_study:
    uses: report.bars
    gather: { scores: score.labels }
    with:
      title: F1 on the study's 25 labels, by input
      where: { set: [study_themes, study_openings] }
      value: f1
      by: input
      marks: [always_yes_f1, published_f1]
      labels: &names { f1: F1, always_yes_f1: always yes, published_f1: published }

  by_theme:
    uses: report.bars
    in: { scores: score.labels }
    with:
      title: F1 by theme, with the input ${input}
      where: { group: theme, support: { min: 1 } }
      value: f1
      marks: [always_yes_f1, published_f1]
      labels: *names

  top_openings:
    uses: report.bars
    matrix: { input: [position] }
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
    matrix: { input: [position] }
    in: { scores: score.labels }
    with:
      title: F1 of every opening that a scored puzzle has, with the input ${input}
      where: { group: opening, support: { min: 1 } }
      value: f1
      marks: always_yes_f1
      labels: *names

  by_support:
    uses: report.scatter
    matrix: { input: [position, line] }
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

  counts:
    uses: report.bars
    in: { vocabulary: labels.vocabulary }
    with: { title: Training rows by theme, where: { group: theme }, value: count }

  best_curves:
    uses: report.panels
    matrix: { input: [position, line] }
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
    matrix: { input: [position] }
    in: { layers: net.layers }
    with:
      title: The network for the input ${input}
      branch: block

  losses:
    uses: report.curves
    gather: { logs: fit.log }
    with:
      title: Loss on the tuning half
      y: validation_loss
      y_label: cross-entropy, summed over labels
