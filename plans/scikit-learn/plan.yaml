version: 1
name: linear-or-forest
description: >-
  Is a logistic regression as good as a random forest at telling malignant from benign tumours? The
  data is the Wisconsin Diagnostic Breast Cancer set of Wolberg, Street and Mangasarian, as
  scikit-learn ships it.

inputs: # scripts are inputs like any other, so editing one reruns what reads it
  loader: load.py
  trainer: train.py

stages:
  load: # for a table of your own, list it under `inputs` and let `data` read that
    in: { load.py: inputs.loader }
    run: python3 in/load.py
    out: [tumours.csv]

  data:
    uses: table.read
    in: { file: load.tumours.csv }

  split: # each seed draws its own split, and both models get the same one
    uses: table.split
    matrix: { seed: [1, 2, 3] }
    in: { table: data.table }
    with: { parts: { train: 0.7, test: 0.3 }, stratify: malignant, seed: "${seed}" }

  train_csv:
    uses: table.csv
    in: { table: split.train }

  test_csv: # the trainer never sees the test's answers
    uses: table.csv
    in: { table: split.test }
    with: { without: [malignant] }

  fit: # inherits `seed`: six nodes
    matrix: { model: [linear, forest] }
    in: { train.py: inputs.trainer, train.csv: train_csv.file, test.csv: test_csv.file }
    run: python3 in/train.py
    out: [predictions.csv]

  score: # an audit recomputes this, and all below, from the stored predictions
    uses: score.classification
    in: { truth: split.test, predictions: fit.predictions.csv }
    with: { target: malignant }

  verdict:
    uses: gate
    gather: { scores: score.metrics }
    with:
      criteria:
        - name: the linear model is at most 1 point less accurate
          metric: accuracy
          where: { model: linear }
          minus: { model: forest }
          at_least: -0.01
        - name: its ROC AUC is at least 0.98 in every seed
          metric: roc_auc
          where: { model: linear }
          each: seed
          at_least: 0.98

  results:
    uses: report.table
    gather: { scores: score.metrics }
    with: { title: Scores on the test rows, metrics: [accuracy, f1, roc_auc] }

  seeds:
    uses: report.points
    gather: { scores: score.metrics }
    with: { title: Accuracy in each seed, metric: accuracy, format: percent }
