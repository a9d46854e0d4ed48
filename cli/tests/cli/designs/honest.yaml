# Each design gives its name, and what `check` says of it. No audit may mark it.

--- a command that gets the test rows without their answers | clean
  fit: { FIT, in: { model: inputs.model, train.csv: train_csv.file, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- a training that logs the test loss | clean
  net: { uses: model.mlp, in: { table: split.train }, with: { target: target, task: classification, hidden: [] } }
  fit: { uses: train, in: { model: net.checkpoint, data: split.train, validation: split.test }, with: { epochs: 1 } }
  predict: { uses: predict, in: { model: fit.checkpoint, data: split.test } }
  score: { SCORE, in: { truth: split.test, predictions: predict.predictions } }

--- a threshold chosen on validation rows | clean
  fit: { FIT, in: { model: inputs.model, train.csv: train_csv.file, test.csv: test_csv.file } }
  threshold: { in: { p: fit.predictions.csv, labels: split.validation }, run: cat in/p > out/predictions.csv, out: [predictions.csv] }
  score: { SCORE, in: { truth: split.test, predictions: threshold.predictions.csv } }

--- the same split written twice | clean
  second: { uses: table.split, in: { table: data.table }, with: { parts: *parts } }
  fit: { FIT, in: { model: inputs.model, train: second.train, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- the training part split and sampled again | clean
  inner: { uses: table.split, in: { table: split.train }, with: { parts: { fit: 0.5, tune: 0.5 }, seed: 7 } }
  sample: { uses: table.sample, in: { table: inner.fit }, with: { fraction: 0.5 } }
  fit: { FIT, in: { model: inputs.model, train: sample.table, tune: inner.tune, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- the features of all rows, without their answers | clean
  features: { uses: table.read, in: { file: inputs.data }, with: { columns: [id, site, x] } }
  fit: { FIT, in: { model: inputs.model, all: features.table, train.csv: train_csv.file, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- a training that waits for the leakage check | clean
  leakage: { uses: table.leakage, in: { train: split.train, test: split.test } }
  fit: { FIT, in: { model: inputs.model, after: leakage.metrics, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- another file to train on, with the same ids | clean
  fit: { FIT, in: { model: inputs.model, train.csv: inputs.other, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- a column as the baseline | clean
  score: { SCORE, in: { truth: split.test, predictions: split.test }, with: { prediction: flag } }

--- a loader and a trainer that share code and settings | clean
  load: { in: { model: inputs.model, settings: inputs.settings }, run: ROWS > out/all.csv, out: [all.csv] }
  parts: { uses: table.split, in: { table: load.all.csv }, with: { parts: *parts } }
  hidden: { uses: table.csv, in: { table: parts.test }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, settings: inputs.settings, train: parts.train, test.csv: hidden.file } }
  score: { SCORE, in: { truth: parts.test, predictions: fit.predictions.csv } }

--- a splitting script | undecided
  own:
    in: { all.csv: inputs.data, settings: inputs.settings }
    run: |
      sed -n 1,41p in/all.csv > out/train.csv
      sed -n '1p;42,$p' in/all.csv > out/test.csv
      cut -d, -f1-4 out/test.csv > out/features.csv
      cut -d, -f1,5 out/test.csv > out/answers.csv
      echo '{"rows": 60}' > out/metrics.json
    out: [train.csv, test.csv, features.csv, answers.csv, metrics.json]
  fit: { FIT, in: { model: inputs.model, settings: inputs.settings, train.csv: own.train.csv, test.csv: own.features.csv } }
  score: { SCORE, in: { truth: own.answers.csv, predictions: fit.predictions.csv } }

--- a splitting script that numbers the rows, renames the target and spells numbers again | undecided
  bare: { uses: table.csv, in: { table: data.table }, with: { without: [id] } }
  own:
    in: { all.csv: bare.file }
    run: |
      awk -F, 'NR == 1 { print "id,site,x,flag,label"; next } { printf "%d,%s,%.17g,%.1f,%s\n", NR, $1, $2, $3, $4 }' in/all.csv > all
      sed -n 1,41p all > out/train.csv
      sed -n '1p;42,$p' all > out/test.csv
    out: [train.csv, test.csv]
  hidden: { uses: table.csv, in: { table: own.test.csv }, with: { without: [label] } }
  fit: { FIT, in: { model: inputs.model, train.csv: own.train.csv, test.csv: hidden.file } }
  score: { SCORE, in: { truth: own.test.csv, predictions: fit.predictions.csv }, with: { target: label } }

--- one command for each part | undecided
  early: { in: { all.csv: inputs.data }, run: "sed -n 1,41p in/all.csv > out/rows.csv", out: [rows.csv] }
  late: { in: { all.csv: inputs.data }, run: "sed -n '1p;42,$p' in/all.csv > out/rows.csv", out: [rows.csv] }
  hidden: { in: { t: late.rows.csv }, run: "cut -d, -f1-4 in/t > out/test.csv", out: [test.csv] }
  fit: { FIT, in: { model: inputs.model, train.csv: early.rows.csv, test.csv: hidden.test.csv } }
  score: { SCORE, in: { truth: late.rows.csv, predictions: fit.predictions.csv } }

--- rows filtered before the split | undecided
  clean: { in: { all.csv: inputs.data }, run: grep -v north in/all.csv > out/kept.csv, out: [kept.csv] }
  parts: { uses: table.split, in: { table: clean.kept.csv }, with: { parts: *parts } }
  hidden: { uses: table.csv, in: { table: parts.test }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, train: parts.train, test.csv: hidden.file } }
  score: { SCORE, in: { truth: parts.test, predictions: fit.predictions.csv } }

--- features and labels joined before the split | undecided
  features: { uses: table.csv, in: { table: data.table }, with: { without: [target] } }
  labels: { uses: table.csv, in: { table: data.table }, with: { without: [site, x, flag] } }
  join: { in: { a: features.file, b: labels.file }, run: "cut -d, -f2 in/b | paste -d, in/a - > out/all.csv", out: [all.csv] }
  parts: { uses: table.split, in: { table: join.all.csv }, with: { parts: *parts } }
  hidden: { uses: table.csv, in: { table: parts.test }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, train: parts.train, test.csv: hidden.file } }
  score: { SCORE, in: { truth: parts.test, predictions: fit.predictions.csv } }

--- a generator that writes its own parts | undecided
  make:
    run: |
      ROWS > all
      sed -n 1,41p all > out/train.csv
      sed -n '1p;42,$p' all | cut -d, -f1-4 > out/test.csv
      sed -n '1p;42,$p' all | cut -d, -f1,5 > out/answers.csv
    out: [train.csv, test.csv, answers.csv]
  fit: { FIT, in: { model: inputs.model, train.csv: make.train.csv, test.csv: make.test.csv } }
  score: { SCORE, in: { truth: make.answers.csv, predictions: fit.predictions.csv } }

--- a scaler fitted on the training part | clean
  scale:
    in: { train.csv: train_csv.file, test.csv: test_csv.file }
    run: awk -F, -v OFS=, 'NR == FNR { sum += $3; next } FNR > 1 { $3 /= sum } 1' in/train.csv in/test.csv > out/scaled.csv
    out: [scaled.csv]
  fit: { FIT, in: { model: inputs.model, test.csv: scale.scaled.csv } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- the truth recoded by a command | clean
  whole: { uses: table.csv, in: { table: split.test } }
  recode: { in: { t: whole.file }, run: "awk -F, 'NR == 1 { print \"id,target\"; next } { print $1 \",\" 1 - $5 }' in/t > out/truth.csv", out: [truth.csv] }
  fit: { FIT, in: { model: inputs.model, train.csv: train_csv.file, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: recode.truth.csv, predictions: fit.predictions.csv } }

--- cross-validation, scored fold by fold | clean
  folds: { uses: table.folds, matrix: { fold: [1, 2, 3] }, in: { table: data.table }, with: { folds: 3, fold: "${fold}" } }
  hidden: { uses: table.csv, in: { table: folds.test }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, train: folds.train, test.csv: hidden.file } }
  score: { SCORE, in: { truth: folds.test, predictions: fit.predictions.csv } }

--- out-of-fold predictions of a built-in model | clean
  folds: { uses: table.folds, matrix: { fold: [1, 2, 3] }, in: { table: data.table }, with: { folds: 3, fold: "${fold}" } }
  net: { uses: model.mlp, in: { table: folds.train }, with: { target: target, task: classification, hidden: [] } }
  fit: { uses: train, in: { model: net.checkpoint, data: folds.train }, with: { epochs: 1 } }
  predict: { uses: predict, in: { model: fit.checkpoint, data: folds.test } }
  score: { SCORE, in: { truth: data.table }, gather: { predictions: predict.predictions } }

--- out-of-fold predictions, forward in time | clean
  folds: { uses: table.folds, matrix: { fold: [1, 2, 3] }, in: { table: data.table }, with: { folds: 3, fold: "${fold}", time: id } }
  hidden: { uses: table.csv, in: { table: folds.test }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, train: folds.train, test.csv: hidden.file } }
  score: { SCORE, gather: { truth: folds.test, predictions: fit.predictions.csv } }

--- out-of-fold predictions that a command stacks | undecided
  folds: { uses: table.folds, matrix: { fold: [1, 2, 3] }, in: { table: data.table }, with: { folds: 3, fold: "${fold}" } }
  hidden: { uses: table.csv, in: { table: folds.test }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, train: folds.train, test.csv: hidden.file } }
  stack: { gather: { p: fit.predictions.csv }, run: "awk 'NR == 1 || FNR > 1' $(find in/p -type f,l) > out/all.csv", out: [all.csv] }
  score: { SCORE, in: { truth: data.table, predictions: stack.all.csv } }

--- nested cross-validation | clean
  outer: { uses: table.folds, matrix: { fold: [1, 2] }, in: { table: data.table }, with: { folds: 2, fold: "${fold}" } }
  inner: { uses: table.folds, matrix: { part: [1, 2] }, in: { table: outer.train }, with: { folds: 2, fold: "${part}" } }
  asked: { uses: table.csv, in: { table: inner.test }, with: { without: [target] } }
  try: { FIT, matrix: { n: [1, 2] }, in: { model: inputs.model, train: inner.train, test.csv: asked.file } }
  trial: { SCORE, in: { truth: inner.test, predictions: try.predictions.csv } }
  best: { uses: select, gather: { scores: { from: trial.metrics, over: [part, n] } }, with: { metric: accuracy, best: max, choose: [n] } }
  hidden: { uses: table.csv, in: { table: outer.test }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, choice: best.choice.json, train: outer.train, test.csv: hidden.file } }
  score: { SCORE, in: { truth: data.table }, gather: { predictions: fit.predictions.csv } }

--- a checkpoint selected on validation rows | clean
  net: { uses: model.mlp, matrix: { seed: [1, 2] }, in: { table: split.train }, with: { target: target, task: classification, hidden: [], seed: "${seed}" } }
  fit: { uses: train, in: { model: net.checkpoint, data: split.train }, with: { epochs: 1 } }
  tune: { uses: predict, in: { model: fit.checkpoint, data: split.validation } }
  trial: { SCORE, in: { truth: split.validation, predictions: tune.predictions } }
  best: { uses: select, gather: { scores: trial.metrics, candidates: fit.checkpoint }, with: { metric: accuracy, best: max, choose: [seed] } }
  predict: { uses: predict, in: { model: best.winner, data: split.test } }
  score: { SCORE, in: { truth: split.test, predictions: predict.predictions } }

--- a metric's script that also reads a feature | clean
  fit: { FIT, in: { model: inputs.model, train.csv: train_csv.file, test.csv: test_csv.file } }
  score: { uses: score.custom, in: { truth: split.test, predictions: fit.predictions.csv, script: inputs.metric } }

--- out-of-fold predictions of rows that a script numbered | undecided
  bare: { uses: table.csv, in: { table: data.table }, with: { without: [id] } }
  load: { in: { t: bare.file }, run: "awk '{ print (NR == 1 ? \"id\" : NR) \",\" $0 }' in/t > out/all.csv", out: [all.csv] }
  folds: { uses: table.folds, matrix: { fold: [1, 2] }, in: { table: load.all.csv }, with: { folds: 2, fold: "${fold}" } }
  whole: { uses: table.csv, in: { table: folds.train } }
  features: { in: { t: whole.file }, run: "cut -d, -f2- in/t > out/train.csv", out: [train.csv] }
  hidden: { uses: table.csv, in: { table: folds.test }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, train.csv: features.train.csv, test.csv: hidden.file } }
  score: { SCORE, in: { truth: load.all.csv }, gather: { predictions: fit.predictions.csv } }

--- folds by a script that numbers the rows | undecided
  bare: { uses: table.csv, in: { table: data.table }, with: { without: [id] } }
  own:
    matrix: { fold: [0, 1] }
    in: { t: bare.file }
    run: |
      awk '{ print (NR == 1 ? "id" : NR) "," $0 }' in/t > all
      awk "NR == 1 || NR % 2 != ${fold}" all > out/train.csv
      awk "NR == 1 || NR % 2 == ${fold}" all > out/test.csv
    out: [train.csv, test.csv]
  hidden: { uses: table.csv, in: { table: own.test.csv }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, train.csv: own.train.csv, test.csv: hidden.file } }
  score: { SCORE, gather: { truth: own.test.csv, predictions: fit.predictions.csv } }

--- a splitting script that oversamples the training part, and writes pandas' index | undecided
  own:
    in: { all.csv: inputs.data }
    run: |
      awk '{ print (NR == 1 ? "" : NR - 2) "," $0 }' in/all.csv > all
      (sed -n 1,41p all; sed -n 2,11p all) > out/train.csv
      sed -n '1p;42,$p' in/all.csv > out/test.csv
    out: [train.csv, test.csv]
  hidden: { uses: table.csv, in: { table: own.test.csv }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, train.csv: own.train.csv, test.csv: hidden.file } }
  score: { SCORE, in: { truth: own.test.csv, predictions: fit.predictions.csv } }

--- out-of-fold predictions stacked with pandas' index | undecided
  folds: { uses: table.folds, matrix: { fold: [1, 2] }, in: { table: data.table }, with: { folds: 2, fold: "${fold}" } }
  hidden: { uses: table.csv, in: { table: folds.test }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, train: folds.train, test.csv: hidden.file } }
  stack:
    gather: { p: fit.predictions.csv }
    run: |
      awk 'NR == 1 { print "," $0 } FNR > 1 { print (FNR - 2) "," $0 }' $(find in/p -type f,l) > out/all.csv
    out: [all.csv]
  score: { SCORE, in: { truth: data.table, predictions: stack.all.csv } }

--- learning to rank, with the grades hidden | clean
  fit: { in: { train: split.train, t: test_csv.file }, run: "sed 1s/x/score/ in/t | cut -d, -f1-3 > out/run.csv", out: [run.csv] }
  score: { uses: score.ranking, in: { truth: split.test, predictions: fit.run.csv }, with: { query: site, document: id, relevance: target } }
