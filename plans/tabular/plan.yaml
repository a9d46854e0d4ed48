version: 1
name: linear-or-network
description: >-
  Does a neural network predict which seedlings survive better than a logistic regression does? The
  data is synthetic: made-up seedlings that thrive in the warmth that suits their soil.

params: # for a table of your own, change the target, the input and the split's `group`
  target: survived
  epochs: 50
  hidden: { linear: [], network: [64] }

inputs:
  data: synthetic.csv

stages:
  data:
    uses: table.read
    in: { file: inputs.data }

  split: # each seed draws its own split; a site's seedlings stay in one part
    uses: table.split
    matrix: { seed: [1, 2, 3] }
    in: { table: data.table }
    with: { parts: { train: 0.6, validation: 0.15, test: 0.25 }, group: site, seed: "${seed}" }

  net: # learns from every column but `id`, the split's group and the target
    uses: model.mlp
    matrix: { model: [linear, network] }
    in: { table: split.train }
    with: { target: "${target}", task: classification, hidden: "${hidden[model]}", seed: "${seed}" }

  fit: # inherits `seed` and `model`: six nodes
    uses: train
    in: { model: net.checkpoint, data: split.train, validation: split.validation }
    with: { epochs: "${epochs}", seed: "${seed}" }

  predict:
    uses: predict
    in: { model: fit.checkpoint, data: split.test }

  score:
    uses: score.classification
    in: { truth: split.test, predictions: predict.predictions }
    with: { target: "${target}" }

  verdict:
    uses: gate
    gather: { scores: score.metrics }
    with:
      criteria:
        - name: the network is 5 points more accurate
          metric: accuracy
          where: { model: network }
          minus: { model: linear }
          at_least: 0.05
        - name: the network has the lower log loss in every seed
          metric: log_loss
          where: { model: network }
          minus: { model: linear }
          each: seed
          below: 0

  results:
    uses: report.table
    gather: { scores: score.metrics }
    with:
      title: Scores on the test rows
      by: model
      metrics:
        - { name: accuracy, format: percent }
        - { name: roc_auc, label: ROC AUC }
        - { name: log_loss, label: log loss }

  seeds:
    uses: report.points
    gather: { scores: score.metrics }
    with: { title: Accuracy in each seed, metric: accuracy, format: percent, by: model }

  curves:
    uses: report.curves
    gather: { logs: fit.log }
    with: { title: Loss on the validation rows, y: validation_loss, y_label: log loss, by: model }
