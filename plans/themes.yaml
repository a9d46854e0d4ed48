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
  epochs: 8
  batch: 1024
  seeds: [17, 29, 43] # of `position`; every other model has the seed 17
  segments: 4 # for `audit --spot`; each adds three times the checkpoint to the bundle
  sizes: # `arbiter stages model.classifier` lists them
    detailed: true
    candidates: 12
    policy: 1.0
    theme_dropout: 0.2
    opening_towers: 4
    opening_dropout: 0.3
    feature_dropout: 0.15
  baseline_sizes: {} # the kind's defaults
  baseline_epochs: 3
  ablation_share: 0.15 # of the training rows
  ablation_steps: 800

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

  # The seeds are ranked on tuning rows that neither the weights nor their thresholds have seen.
  tune_parts:
    uses: table.split
    in: { table: split.tune }
    with: { parts: { fit: 0.5, choose: 0.5 } }

  reweigh: # a training file may hold too few puzzles that have only common themes
    uses: themes.reweigh
    in: { train: split.train, reference: tune_parts.fit }

  net:
    uses: model.classifier
    matrix: { input: [position, line, board] }
    in: { vocabulary: labels.vocabulary }
    with: { input: "${input}", sizes: "${sizes}", seed: 17 }

  fit:
    uses: train
    cores: 1 # the trainings run side by side
    in: { model: net.checkpoint, data: reweigh.train, validation: split.tune }
    with: &training
      epochs: "${epochs}"
      batch: "${batch}"
      shards: 1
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
    with: &scoring
      describe: { input: "${input}" }
      least_tune_support: 3
      least_support: 20
      smooth: true
      sets: &sets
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

  # `position` with each seed. The seed 17 is the same node as above, and is trained once.
  seed_net:
    uses: model.classifier
    matrix: { seed: "${seeds}" }
    in: { vocabulary: labels.vocabulary }
    with: { input: position, sizes: "${sizes}", seed: "${seed}" }

  seed_fit:
    uses: train
    cores: 1
    in: { model: seed_net.checkpoint, data: reweigh.train, validation: split.tune }
    with: { <<: *training, seed: "${seed}" }

  seed_tune:
    uses: predict
    in: { model: seed_fit.checkpoint, data: split.tune }

  seed_predict:
    uses: predict
    in: { model: seed_fit.checkpoint, data: split.test }

  seed_score:
    uses: score.multilabel
    in:
      predictions: seed_predict.predictions
      data: split.test
      tune_predictions: seed_tune.predictions
      tune: split.tune
      vocabulary: labels.vocabulary
    with: &position_scoring { <<: *scoring, describe: { input: position } }

  choice_tune:
    uses: predict
    in: { model: seed_fit.checkpoint, data: tune_parts.fit }

  choice_predict:
    uses: predict
    in: { model: seed_fit.checkpoint, data: tune_parts.choose }

  choice_score:
    uses: score.multilabel
    in:
      predictions: choice_predict.predictions
      data: tune_parts.choose
      tune_predictions: choice_tune.predictions
      tune: tune_parts.fit
      vocabulary: labels.vocabulary
    with: *position_scoring

  best: # the seed to use, by a measure that is steadier than F1
    uses: select
    gather: { scores: choice_score.metrics, candidates: seed_fit.checkpoint }
    with: { metric: area_macro.study_themes, best: max, choose: [seed] }

  best_tune:
    uses: predict
    in: { model: best.winner, data: split.tune }

  best_predict:
    uses: predict
    in: { model: best.winner, data: split.test }

  best_score:
    uses: score.multilabel
    in:
      predictions: best_predict.predictions
      data: split.test
      tune_predictions: best_tune.predictions
      tune: split.tune
      vocabulary: labels.vocabulary
    with: *position_scoring

  # The baseline: the network's defaults, trained briefly, with the study's reflection.
  reflect:
    uses: themes.reflect
    in: { train: split.train }

  baseline_net:
    uses: model.classifier
    in: { vocabulary: labels.vocabulary }
    with: { input: position, sizes: "${baseline_sizes}", seed: 17 }

  baseline_fit:
    uses: train
    cores: 1
    in: { model: baseline_net.checkpoint, data: reflect.train, validation: split.tune }
    with: { <<: *training, epochs: "${baseline_epochs}" }

  baseline_tune:
    uses: predict
    in: { model: baseline_fit.checkpoint, data: split.tune }

  baseline_predict:
    uses: predict
    in: { model: baseline_fit.checkpoint, data: split.test }

  baseline_score:
    uses: score.multilabel
    in:
      predictions: baseline_predict.predictions
      data: split.test
      tune_predictions: baseline_tune.predictions
      tune: split.tune
      vocabulary: labels.vocabulary
    with: *position_scoring

  # Paired tests of each seed of `position` against the other models, each at its own thresholds.
  over_baseline:
    uses: score.compare
    matrix: { set: [study_themes, study_openings] }
    in:
      truth: split.test
      a: seed_predict.predictions
      b: baseline_predict.predictions
      a_thresholds: seed_score.thresholds
      b_thresholds: baseline_score.thresholds
    with: &comparing { metric: "f1_macro.${set}", sets: *sets }

  over_board:
    uses: score.compare
    matrix: { input: [board], set: [study_themes] }
    in:
      truth: split.test
      a: seed_predict.predictions
      b: predict.predictions
      a_thresholds: seed_score.thresholds
      b_thresholds: score.thresholds
    with: *comparing

  over_position:
    uses: score.compare
    matrix: { input: [line], set: [study_themes] }
    in:
      truth: split.test
      a: predict.predictions
      b: seed_predict.predictions
      a_thresholds: score.thresholds
      b_thresholds: seed_score.thresholds
    with: *comparing

  verdict:
    uses: gate
    gather:
      seeds: seed_score.metrics
      inputs: score.metrics
      over_baseline: over_baseline.metrics
      over_board: over_board.metrics
      over_position: over_position.metrics
    with:
      criteria:
        - name: position, mean F1 over the study's 15 themes
          metric: f1_macro.study_themes
          from: seeds
          at_least: 0.89
        - name: position, mean F1 over the study's 10 openings
          metric: f1_macro.study_openings
          from: seeds
          at_least: 0.58
        - name: position is behind the study on none of the 25, with any seed
          metric: behind_published
          from: seeds
          each: seed
          at_most: 0
        - name: line, mean F1 over the study's 15 themes
          metric: f1_macro.study_themes
          from: inputs
          where: { input: line }
          at_least: 0.95
        - &lead
          name: position leads the baseline on the themes, with every seed
          from: over_baseline
          metric: difference
          where: { set: study_themes }
          end: low
          each: seed
          above: 0
        - <<: *lead
          name: position leads the baseline on the openings, with every seed
          where: { set: study_openings }
        - <<: *lead
          name: position leads board on the themes, with every seed
          from: over_board
        - <<: *lead
          name: line leads every seed of position on the themes
          from: over_position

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
    with: { input: "${input}", sizes: "${baseline_sizes}", positive_weights: "${weights}", seed: 17 }

  ablation_fit:
    uses: train
    cores: 1
    in: { model: ablation_net.checkpoint, data: ablation_reflect.train }
    with: { <<: *training, epochs: null, steps: "${ablation_steps}", batch: 256, segments: null }

  ablation_tune:
    uses: predict
    in: { model: ablation_fit.checkpoint, data: split.tune }

  ablation_predict:
    uses: predict
    in: { model: ablation_fit.checkpoint, data: split.test }

  ablation_score:
    uses: score.multilabel
    in:
      predictions: ablation_predict.predictions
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
      note: >-
        The seed is 17. The study published 0.709 over the 15 themes and 0.170 over the 10 openings,
        on other rows, with the input `board` and without our features.
      metrics:
        - &themes { name: f1_macro.study_themes, label: 15 themes, decimals: 3 }
        - &openings { name: f1_macro.study_openings, label: 10 openings, decimals: 3 }
        - &all_themes { name: f1_macro.theme, label: all themes, decimals: 3 }
        - { name: f1_macro.opening, label: all openings, decimals: 3 }
        - { name: behind_published, label: behind the study on }
        - parameters

  by_seed:
    uses: report.table
    gather: { scores: seed_score.metrics }
    in: { chosen: best_score.metrics, baseline: baseline_score.metrics }
    with:
      title: The input position, by seed
      by: seed
      labels: { chosen: the seed chosen on tuning rows }
      metrics: [*themes, *openings, *all_themes]

  leads:
    uses: report.sheet
    gather:
      over_baseline: over_baseline.metrics
      over_board: over_board.metrics
      over_position: over_position.metrics
    with:
      title: Paired differences of mean F1, with 95% intervals
      where: { name: difference }
      labels:
        port: comparison
        over_baseline: position minus the baseline
        over_board: position minus board
        over_position: line minus position
      columns:
        - port
        - set
        - seed
        - { name: value, label: difference, decimals: 3 }
        - { name: low, decimals: 3 }
        - { name: high, decimals: 3 }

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
      note: The baseline's network, with one seed each and the same number of steps.
      metrics:
        - *themes
        - *openings
        - *all_themes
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
      y_label: cross-entropy, summed over labels and towers
      note: That of `position` includes the loss on the solution's first move.
