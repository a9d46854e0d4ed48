version: 1
name: houses
description: Every price is ten times the size, and each fit is off by its seed.

params:
  limit: 1.5

inputs:
  sales: sales.csv
  notes: notes

stages:
  data:
    uses: table.read
    in: { file: inputs.sales }

  split:
    uses: table.split
    in: { table: data.table }
    with: { parts: { train: 0.5, test: 0.5 } }

  questions:
    uses: table.csv
    in: { table: split.test }
    with: { without: [price] }

  fit:
    matrix: { seed: [1, 2, 3] }
    in: { test.csv: questions.file }
    run: |
      { read -r _; echo id,prediction
        while IFS=, read -r id size; do echo "$id,$((10 * size + seed))"; done
      } < in/test.csv > out/predictions.csv
    out: [predictions.csv]

  score:
    uses: score.regression
    in: { truth: split.test, predictions: fit.predictions.csv }
    with: { target: price }

  verdict: # the mean error is 2, so this fails
    uses: gate
    gather: { scores: score.metrics }
    with:
      criteria: [{ name: small error, metric: mae, at_most: "${limit}" }]

  results:
    uses: report.table
    gather: { scores: score.metrics }
    with: { metrics: [mae] }

  seeds:
    uses: report.points
    gather: { scores: score.metrics }
    with: { metric: mae }

  count:
    in: { notes: inputs.notes }
    run: |
      cp -R in/notes out/copy
      echo "{\"lines\": $(wc -l < in/notes/survey.txt)}" > out/metrics.json
    out: [metrics.json, copy/]
