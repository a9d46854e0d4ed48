version: 1
name: polynomials
description: A line and a parabola, fitted to points on 2x² - x + 0.5.
inputs:
  points: parabola.csv
stages:
  points: { uses: table.read, in: { file: inputs.points } }
  split:
    uses: table.split
    in: { table: points.table }
    with: { parts: { train: 0.7, test: 0.3 } }
  net:
    uses: model.polynomial
    matrix: { degree: [1, 2] }
    with: { degree: "${degree}" }
  fit:
    uses: train
    in: { model: net.checkpoint, data: split.train }
    with: { steps: 400, lr: 0.1, decay: linear }
  predict: { uses: predict, in: { model: fit.checkpoint, data: split.test } }
  score: { uses: score.regression, in: { truth: split.test, predictions: predict.predictions } }
