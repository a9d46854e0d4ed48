version: 1
name: own-model
description: >-
  Do quadratic features help a logistic regression find the defective parts? The trainer is an
  ordinary Python script. The data is synthetic, drawn by make_data.py.

inputs:
  data: synthetic.csv
  trainer: train.py # an input like any other, so editing it reruns the training

stages:
  data:
    uses: table.read
    in: { file: inputs.data }

  split: # parts of one batch are alike, so a batch stays on one side
    uses: table.split
    in: { table: data.table }
    with: { parts: { train: 0.7, test: 0.3 }, group: batch, seed: 1 }

  leakage: # fails the run if a test row also occurs in training under another id
    uses: table.leakage
    in: { train: split.train, test: split.test }
    with: { columns: [heat, pressure] }

  train_csv:
    uses: table.csv
    in: { table: split.train }

  test_csv: # the trainer never sees the test's answers
    uses: table.csv
    in: { table: split.test }
    with: { without: [defect] }

  fit:
    matrix: { features: [linear, quadratic], seed: [1, 2, 3] }
    in: { train.py: inputs.trainer, train.csv: train_csv.file, test.csv: test_csv.file }
    with: { epochs: 30, rate: 0.02 }
    tools: [python3]
    run: python3 in/train.py
    out: [predictions.csv, log.csv]

  score: # an audit recomputes this, and all below, from the stored predictions
    uses: score.classification
    in: { truth: split.test, predictions: fit.predictions.csv }
    with: { target: defect }

  verdict:
    uses: gate
    gather: { scores: score.metrics }
    with:
      criteria:
        - name: quadratic is 5 points more accurate
          metric: accuracy
          where: { features: quadratic }
          minus: { features: linear }
          at_least: 0.05
        - name: quadratic has the lower log loss in every seed
          metric: log_loss
          where: { features: quadratic }
          minus: { features: linear }
          each: seed
          below: 0

  results:
    uses: report.table
    gather: { scores: score.metrics }
    with: { title: Scores on the test batches, metrics: [accuracy, f1, roc_auc, log_loss] }

  seeds:
    uses: report.points
    gather: { scores: score.metrics }
    with: { metric: accuracy }

  curves:
    uses: report.curves
    gather: { logs: fit.log.csv }
    with: { title: Training loss, x: epoch }
