name: themes
description: Both classifiers of themes, their data and their scores.
inputs: { puzzles: ../puzzles.csv }
stages:
  puzzles: { uses: chess.puzzles, in: { file: inputs.puzzles } }
  split:
    uses: themes.split
    in: { train: puzzles.puzzles, eval: puzzles.puzzles }
    with: { most_held_out: 0.4 }
  labels: { uses: themes.labels, in: { train: split.train } }
  reflect: { uses: themes.reflect, in: { train: split.train } }
  net:
    uses: model.classifier
    matrix: { input: [position, line] }
    in: { vocabulary: labels.vocabulary }
    with: { input: "${input}", positive_weights: true, sizes: { themes: [2, 4], moves: 2, openings: [2, 4] } }
  fit:
    uses: train
    in: { model: net.checkpoint, data: reflect.train, validation: split.tune }
    with: { steps: 3, batch: 8, optimizer: adamw, weight_decay: 0.1, decay: linear }
  tune: { uses: predict, in: { model: fit.checkpoint, data: split.tune } }
  test: { uses: predict, in: { model: fit.checkpoint, data: split.test } }
  score:
    uses: score.multilabel
    in:
      predictions: test.predictions
      data: split.test
      tune_predictions: tune.predictions
      tune: split.tune
      vocabulary: labels.vocabulary
    with: { sets: { phases: [opening, endgame] }, published: { opening: 0.5 }, bootstrap: { resamples: 50 } }
  reweigh: { uses: themes.reweigh, in: { train: reflect.train, reference: split.tune } }
  detailed:
    uses: model.classifier
    in: { vocabulary: labels.vocabulary }
    with:
      sizes: { themes: [2, 4], moves: 2, openings: [2, 4], detailed: true, candidates: 12, policy: 1, opening_towers: 2 }
  detailed_fit: { uses: train, in: { model: detailed.checkpoint, data: reweigh.train }, with: { steps: 3, batch: 8 } }
  detailed_tune: { uses: predict, in: { model: detailed_fit.checkpoint, data: split.tune } }
  detailed_test: { uses: predict, in: { model: detailed_fit.checkpoint, data: split.test } }
  detailed_score:
    uses: score.multilabel
    in:
      predictions: detailed_test.predictions
      data: split.test
      tune_predictions: detailed_tune.predictions
      tune: split.tune
      vocabulary: labels.vocabulary
    with: { smooth: true }
  compare:
    uses: score.compare
    in:
      truth: split.test
      a: detailed_test.predictions
      b: test.predictions
      a_thresholds: detailed_score.thresholds
      b_thresholds: score.thresholds
    with: { metric: f1_macro.phases, sets: { phases: [opening, endgame] } }
  published:
    uses: model.published_classifier
    in: { vocabulary: labels.vocabulary }
    with: { sizes: { blocks: 3, width: 8, hidden: 8, heads: 2, head_width: 4, dense: [8, 8] } }
  published_fit:
    uses: train
    in: { model: published.checkpoint, data: split.train }
    with: { steps: 3, batch: 8, optimizer: lamb, keep: [2] }
  published_test: { uses: predict, in: { model: published_fit.checkpoint, data: split.test } }
  layers: { uses: report.network, in: { layers: published.layers } }
  pairs: { uses: report.heatmap, in: { pairs: labels.pairs }, with: { row: label, column: other, value: count } }
  reflections:
    uses: report.boards
    in: { examples: reflect.examples }
    with: { caption: [view, tags], highlight: last_move, arrow: answer, top: 2 }
