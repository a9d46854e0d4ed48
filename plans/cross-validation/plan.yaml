version: 1
name: neighbours-or-logistic
description: >-
  Do nearest neighbours predict which loaves rise better than a logistic regression does? The number of
  neighbours is chosen by cross-validation, and both models are then tested once, on batches that neither
  has seen. The data is synthetic.

inputs:
  data: synthetic.csv
  trainer: train.py

stages:
  data:
    uses: table.read
    in: { file: inputs.data }

  split: # a batch's loaves stay together, and intervals and tests count each batch once
    uses: table.split
    in: { table: data.table }
    with: { parts: { train: 0.65, test: 0.35 }, group: batch }

  # Cross-validation, on the training rows alone.
  folds:
    uses: table.folds
    matrix: { fold: [1, 2, 3] }
    in: { table: split.train }
    with: { folds: 3, fold: "${fold}", group: batch, stratify: risen }

  fold_train_csv:
    uses: table.csv
    in: { table: folds.train }

  fold_test_csv: # the trainer never sees the answers that it is scored on
    uses: table.csv
    in: { table: folds.test }
    with: { without: [risen] }

  fit: # inherits `fold`: twelve nodes
    matrix: { k: [1, 5, 15, 45] }
    in: { train.py: inputs.trainer, train.csv: fold_train_csv.file, test.csv: fold_test_csv.file }
    with: { model: neighbours }
    run: python3 in/train.py
    out: [predictions.csv]

  out_of_fold: # for each `k`, one score of all training rows
    uses: score.classification
    in: { truth: split.train }
    gather: { predictions: { from: fit.predictions.csv, over: [fold] } }
    with: { target: risen }

  best:
    uses: select
    gather: { scores: out_of_fold.metrics }
    with: { metric: log_loss, best: min, choose: [k] }

  # The refit, and the one look at the test rows.
  train_csv:
    uses: table.csv
    in: { table: split.train }

  test_csv:
    uses: table.csv
    in: { table: split.test }
    with: { without: [risen] }

  refit:
    in:
      train.py: inputs.trainer
      train.csv: train_csv.file
      test.csv: test_csv.file
      choice.json: best.choice.json
    with: { model: neighbours }
    run: python3 in/train.py
    out: [predictions.csv]

  baseline:
    in: { train.py: inputs.trainer, train.csv: train_csv.file, test.csv: test_csv.file }
    with: { model: logistic }
    run: python3 in/train.py
    out: [predictions.csv]

  refit_score:
    uses: score.classification
    in: { truth: split.test, predictions: refit.predictions.csv }
    with: { target: risen }

  baseline_score:
    uses: score.classification
    in: { truth: split.test, predictions: baseline.predictions.csv }
    with: { target: risen }

  compare:
    uses: score.compare
    matrix: { metric: [accuracy, roc_auc] }
    in: { truth: split.test, a: refit.predictions.csv, b: baseline.predictions.csv }
    with: { metric: "${metric}", target: risen }

  verdict:
    uses: gate
    gather: { compare: compare.metrics }
    with:
      criteria:
        - name: the neighbours are more accurate, by the whole interval
          metric: difference
          where: { metric: accuracy }
          end: low
          above: 0
        - name: their ROC AUC is higher
          metric: difference
          where: { metric: roc_auc }
          above: 0
        - name: significantly so
          metric: p_value
          where: { metric: roc_auc }
          below: 0.01

  # `arbiter show --format latex` prints these three for a paper.
  tuning:
    uses: report.table
    gather: { scores: out_of_fold.metrics }
    with:
      title: Out-of-fold scores by the number of neighbours
      metrics: [{ name: log_loss, label: log loss, decimals: 3 }, { name: accuracy, format: percent, decimals: 1 }]

  results:
    uses: report.table
    in: { neighbours: refit_score.metrics, logistic: baseline_score.metrics }
    with:
      title: Scores on the test batches, with 95% intervals
      by: []
      metrics:
        - { name: accuracy, format: percent, decimals: 1 }
        - { name: roc_auc, label: ROC AUC, decimals: 3 }

  tests:
    uses: report.table
    gather: { compare: compare.metrics }
    with:
      title: Neighbours minus logistic regression, paired by batch
      labels: { roc_auc: ROC AUC }
      metrics: [{ name: difference, decimals: 3 }, { name: p_value, label: p }]
