name: comparisons
description: Folds, selection, rankings, text, a script, and paired tests.
inputs:
  plants: ../tables/plants.csv
  qrels: qrels.txt
  run: run.txt
  other_run: other-run.csv
  answers: answers.jsonl
  script: metric.rhai
stages:
  plants: { uses: table.read, in: { file: inputs.plants } }
  folds:
    uses: table.folds
    matrix: { fold: [1, 2] }
    in: { table: plants.table }
    with: { folds: 2, fold: "${fold}", group: site, stratify: flowering, seed: 1 }
  forward: { uses: table.folds, in: { table: plants.table }, with: { folds: 3, fold: 2, time: height } }
  errors:
    uses: score.regression
    matrix: { column: [estimate, probability] }
    in: { truth: folds.test, predictions: folds.test }
    with: { target: height, prediction: "${column}" }
  pooled:
    uses: score.regression
    matrix: { column: [estimate, probability] }
    in: { truth: plants.table }
    gather: { predictions: folds.test }
    with: { target: height, prediction: "${column}" }
  best:
    uses: select
    gather: { scores: errors.metrics, candidates: pooled.metrics }
    with: { metric: mae, best: min, choose: [column] }

  ranking: { uses: score.ranking, in: { truth: inputs.qrels, predictions: inputs.run }, with: { k: 2 } }
  text: { uses: score.text, in: { truth: inputs.answers, predictions: inputs.answers } }
  own:
    uses: score.custom
    in: { truth: plants.table, predictions: plants.table, script: inputs.script }

  rival: # the next row's predictions
    in: { plants.csv: inputs.plants }
    run: |
      { head -n 1 in/plants.csv; tail -n +3 in/plants.csv; sed -n 2p in/plants.csv; } | cut -d, -f2- > rest
      cut -d, -f1 in/plants.csv | paste -d, - rest > out/plants.csv
    out: [plants.csv]
  classes:
    uses: score.compare
    matrix: { metric: [accuracy, f1_macro, mcc, roc_auc] }
    in: { truth: plants.table, a: plants.table, b: rival.plants.csv }
    with: { metric: "${metric}", target: species, prediction: guess, probability: p }
  numbers:
    uses: score.compare
    matrix: { metric: [r2, median_absolute_error] }
    in: { truth: plants.table, b: rival.plants.csv }
    gather: { a: folds.test }
    with: { metric: "${metric}", target: height, prediction: estimate }
  runs:
    uses: score.compare
    in: { truth: inputs.qrels, a: inputs.run, b: inputs.other_run }
    with: { metric: ndcg@2 }
  scripted:
    uses: score.compare
    in: { truth: plants.table, a: plants.table, b: rival.plants.csv, script: inputs.script }
    with: { metric: relative }
  verdict:
    uses: gate
    in: { scripted: scripted.metrics }
    with:
      criteria:
        - { name: smaller error, metric: difference, end: high, below: 0 }
        - { name: significant, metric: p_value, below: 0.05 }
