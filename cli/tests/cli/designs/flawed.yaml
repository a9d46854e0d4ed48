# Each design gives its name, what `check` says of it, and the path that the audit must show.
# FIT stands for a command that predicts the rows of its `test.csv`, and SCORE for a classifier's scorer.

--- training on the scored rows | exposed | split.test (column target) -> fit -> predict -> score
  net: { uses: model.mlp, in: { table: split.test }, with: { target: target, task: classification, hidden: [] } }
  fit: { uses: train, in: { model: net.checkpoint, data: split.test }, with: { epochs: 1 } }
  predict: { uses: predict, in: { model: fit.checkpoint, data: split.test } }
  score: { SCORE, in: { truth: split.test, predictions: predict.predictions } }

--- a model fitted before the split | exposed | data.table (column target) -> fit -> predict -> score
  net: { uses: model.mlp, in: { table: data.table }, with: { target: target, task: classification, hidden: [] } }
  fit: { uses: train, in: { model: net.checkpoint, data: data.table }, with: { epochs: 1 } }
  predict: { uses: predict, in: { model: fit.checkpoint, data: split.test } }
  score: { SCORE, in: { truth: split.test, predictions: predict.predictions } }

--- a model that takes the answers for a feature | exposed | split.test (column target) -> predict -> score
  net: { uses: model.mlp, in: { table: split.train }, with: { target: flag, task: classification, hidden: [] } }
  fit: { uses: train, in: { model: net.checkpoint, data: split.train }, with: { epochs: 1 } }
  predict: { uses: predict, in: { model: fit.checkpoint, data: split.test } }
  score: { SCORE, in: { truth: split.test, predictions: predict.predictions } }

--- stopping early by the test loss | exposed | split.test (column target) -> first -> fit -> score
  net: { uses: model.mlp, in: { table: split.train }, with: { target: target, task: classification, hidden: [] } }
  first: { uses: train, in: { model: net.checkpoint, data: split.train, validation: split.test }, with: { epochs: 1 } }
  fit: { FIT, in: { model: inputs.model, log: first.log, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- a command that reads the test labels | exposed | split.test (column target) -> fit -> score
  fit: { FIT, in: { model: inputs.model, labels: split.test, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- a command that reads the unsplit table | exposed | data.table (column target) -> fit -> score
  fit: { FIT, in: { model: inputs.model, all: data.table, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- hiding the wrong column | exposed | split.test (column target) -> hidden -> fit -> score
  hidden: { uses: table.csv, in: { table: split.test }, with: { without: [flag] } }
  fit: { FIT, in: { model: inputs.model, test.csv: hidden.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- a second split with another seed | exposed | second.train (column target) -> fit -> score
  second: { uses: table.split, in: { table: data.table }, with: { parts: *parts, seed: 2 } }
  fit: { FIT, in: { model: inputs.model, train: second.train, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- training on a sample of the whole table | exposed | data.table (column target) -> sample -> fit -> score
  sample: { uses: table.sample, in: { table: data.table }, with: { fraction: 0.5 } }
  fit: { FIT, in: { model: inputs.model, train: sample.table, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- a vocabulary fitted before the split | exposed | inputs.data (column target) -> vocabulary -> fit -> score
  vocabulary: { in: { all.csv: inputs.data }, run: "cut -d, -f2 in/all.csv | sort -u > out/words.txt", out: [words.txt] }
  fit: { FIT, in: { model: inputs.model, words: vocabulary.words.txt, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- a table scaled before the split | undecided | inputs.data (column target) -> scale -> parts -> fit -> score
  scale:
    in: { all.csv: inputs.data }
    run: awk -F, -v OFS=, 'NR == FNR { sum += $3; next } FNR > 1 { $3 /= sum } 1' in/all.csv in/all.csv > out/scaled.csv
    out: [scaled.csv]
  parts: { uses: table.split, in: { table: scale.scaled.csv }, with: { parts: *parts } }
  hidden: { uses: table.csv, in: { table: parts.test }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, a: parts.train, test.csv: hidden.file } }
  score: { SCORE, in: { truth: parts.test, predictions: fit.predictions.csv } }

--- a threshold chosen by the test labels | exposed | split.test (column target) -> threshold -> score
  fit: { FIT, in: { model: inputs.model, test.csv: test_csv.file } }
  threshold: { in: { p: fit.predictions.csv, labels: split.test }, run: cat in/p > out/predictions.csv, out: [predictions.csv] }
  score: { SCORE, in: { truth: split.test, predictions: threshold.predictions.csv } }

--- the best of 40 by test score, picked by a command | exposed | split.test (column target) -> trial[n=1] -> best -> copy -> score
  fit: { FIT, matrix: { n: FORTY }, in: { model: inputs.model, test.csv: test_csv.file } }
  trial: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }
  best: { gather: { scores: trial.metrics, p: fit.predictions.csv }, run: 'cat "$(find in/p -type f,l | sort | tail -1)" > out/best.csv', out: [best.csv] }
  copy: { in: { p: best.best.csv }, run: cat in/p > out/predictions.csv, out: [predictions.csv] }
  score: { SCORE, in: { truth: split.test, predictions: copy.predictions.csv } }

--- one command writes the truth and the predictions | exposed | both.truth.csv (column target) -> both -> score
  both:
    run: printf 'id,target\n1,0\n2,1\n' > out/truth.csv; printf 'id,prediction\n1,0\n2,1\n' > out/predictions.csv
    out: [truth.csv, predictions.csv]
  score: { SCORE, in: { truth: both.truth.csv, predictions: both.predictions.csv } }

--- the same, with the predictions renamed by another command | undecided | both.guesses.csv (column target) -> rename -> score
  both:
    run: printf 'id,target\n1,0\n2,1\n3,1\n' > out/truth.csv; printf 'id,guess\n1,0\n2,1\n3,0\n' > out/guesses.csv
    out: [truth.csv, guesses.csv]
  rename: { in: { p: both.guesses.csv }, run: sed s/guess/prediction/ in/p > out/predictions.csv, out: [predictions.csv] }
  score: { SCORE, in: { truth: both.truth.csv, predictions: rename.predictions.csv } }

--- the answers scored as predictions | exposed | split.test (column target) -> score
  score: { SCORE, in: { truth: split.test, predictions: split.test }, with: { prediction: target } }

--- the same file as a second input | exposed | inputs.again (column target) -> fit -> score
  fit: { FIT, in: { model: inputs.model, train: inputs.again, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- the same rows, saved again as a second input | exposed | inputs.resaved (column target) -> fit -> score
  fit: { FIT, in: { model: inputs.model, train: inputs.resaved, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- the same file inside a folder | exposed | inputs.folder (column target) -> fit -> score
  fit: { FIT, in: { model: inputs.model, code: inputs.folder, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- the file read again under other names | exposed | renamed.table (column target) -> fit -> score
  named: { uses: table.read, in: { file: inputs.bare }, with: { names: [id, site, x, flag, target] } }
  renamed: { uses: table.read, in: { file: inputs.bare }, with: { names: [a, b, c, d, hint], columns: [a, hint] } }
  fit: { FIT, in: { model: inputs.model, hints: renamed.table, test.csv: inputs.other } }
  score: { SCORE, in: { truth: named.table, predictions: fit.predictions.csv } }

--- the answers renamed by a command | undecided | rename.test.csv (column target) -> fit -> score
  whole: { uses: table.csv, in: { table: split.test } }
  rename: { in: { t: whole.file }, run: sed 1s/target/hint/ in/t > out/test.csv, out: [test.csv] }
  fit: { FIT, in: { model: inputs.model, test.csv: rename.test.csv } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- the truth recoded by a command | exposed | split.test (column target) -> whole -> fit -> score
  whole: { uses: table.csv, in: { table: split.test } }
  recode: { in: { t: whole.file }, run: "awk -F, 'NR == 1 { print \"id,target\"; next } { print $1 \",\" 1 - $5 }' in/t > out/truth.csv", out: [truth.csv] }
  fit: { FIT, in: { model: inputs.model, test.csv: whole.file } }
  score: { SCORE, in: { truth: recode.truth.csv, predictions: fit.predictions.csv } }

--- a splitting script whose parts share one row | undecided | own.train.csv (column target) -> fit -> score
  own:
    in: { all.csv: inputs.data }
    run: sed -n 1,41p in/all.csv > out/train.csv; sed -n '1p;41,$p' in/all.csv > out/test.csv
    out: [train.csv, test.csv]
  hidden: { uses: table.csv, in: { table: own.test.csv }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, train.csv: own.train.csv, test.csv: hidden.file } }
  score: { SCORE, in: { truth: own.test.csv, predictions: fit.predictions.csv } }

--- a splitting script that drops the ids of scored rows to train on them | undecided | own.train.csv (column target) -> fit -> score
  own:
    in: { all.csv: inputs.data }
    run: sed -n 1,50p in/all.csv | cut -d, -f2- > out/train.csv; sed -n '1p;42,$p' in/all.csv > out/test.csv
    out: [train.csv, test.csv]
  hidden: { uses: table.csv, in: { table: own.test.csv }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, train.csv: own.train.csv, test.csv: hidden.file } }
  score: { SCORE, in: { truth: own.test.csv, predictions: fit.predictions.csv } }

--- a splitting script that writes the answers into a feature | undecided | inputs.data (column target) -> own -> fit -> score
  own:
    in: { all.csv: inputs.data }
    run: |
      sed -n '1p;42,$p' in/all.csv > out/test.csv
      awk -F, -v OFS=, 'NR > 1 { $3 = $5 } 1' out/test.csv | cut -d, -f1-4 > out/features.csv
    out: [test.csv, features.csv]
  fit: { FIT, in: { model: inputs.model, test.csv: own.features.csv } }
  score: { SCORE, in: { truth: own.test.csv, predictions: fit.predictions.csv } }

--- a model selected by test score | exposed | split.test (column target) -> trial[n=1] -> best -> score
  fit: { FIT, matrix: { n: [1, 2] }, in: { model: inputs.model, test.csv: test_csv.file } }
  trial: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }
  best: { uses: select, gather: { scores: trial.metrics, candidates: fit.predictions.csv }, with: { metric: accuracy, best: max, choose: [n] } }
  score: { SCORE, in: { truth: split.test, predictions: best.winner } }

--- settings selected by cross-validation on all rows | exposed | folds[fold=1].test (column target) -> trial[fold=1,n=1] -> best -> fit -> score
  folds: { uses: table.folds, matrix: { fold: [1, 2] }, in: { table: data.table }, with: { folds: 2, fold: "${fold}" } }
  hidden: { uses: table.csv, in: { table: folds.test }, with: { without: [target] } }
  inner: { FIT, matrix: { n: [1, 2] }, in: { model: inputs.model, train: folds.train, test.csv: hidden.file } }
  trial: { SCORE, in: { truth: folds.test, predictions: inner.predictions.csv } }
  best: { uses: select, gather: { scores: trial.metrics }, with: { metric: accuracy, best: max, choose: [n] } }
  fit: { FIT, in: { model: inputs.model, choice: best.choice.json, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }

--- out-of-fold predictions by models that saw their fold | exposed | folds[fold=1].test (column target) -> whole[fold=1] -> fit[fold=1] -> score
  folds: { uses: table.folds, matrix: { fold: [1, 2] }, in: { table: data.table }, with: { folds: 2, fold: "${fold}" } }
  whole: { uses: table.csv, in: { table: folds.test } }
  fit: { FIT, in: { model: inputs.model, test.csv: whole.file } }
  score: { SCORE, in: { truth: data.table }, gather: { predictions: fit.predictions.csv } }

--- each fold's command predicts the rows that it trained on | clean | folds[fold=1].train (column target) -> seen[fold=1] -> fit[fold=1] -> score
  folds: { uses: table.folds, matrix: { fold: [1, 2] }, in: { table: data.table }, with: { folds: 2, fold: "${fold}" } }
  seen: { uses: table.csv, in: { table: folds.train } }
  hidden: { uses: table.csv, in: { table: folds.test }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, test.csv: seen.file, unused.csv: hidden.file } }
  score: { SCORE, in: { truth: data.table }, gather: { predictions: fit.predictions.csv } }

--- a comparison with an arm that read the labels | exposed | split.test (column target) -> fit -> score
  fair: { FIT, in: { model: inputs.model, test.csv: test_csv.file } }
  fit: { FIT, in: { model: inputs.model, labels: split.test, test.csv: test_csv.file } }
  score: { uses: score.compare, in: { truth: split.test, a: fit.predictions.csv, b: fair.predictions.csv }, with: { metric: accuracy } }

--- a metric's script, with the wrong column hidden | exposed | split.test (column target) -> hidden -> fit -> score
  hidden: { uses: table.csv, in: { table: split.test }, with: { without: [flag] } }
  fit: { FIT, in: { model: inputs.model, test.csv: hidden.file } }
  score: { uses: score.custom, in: { truth: split.test, predictions: fit.predictions.csv, script: inputs.metric } }

--- a ranker that reads the judgements | exposed | judged.qrels (every column) -> fit -> score
  judged: { run: "printf 'q1 0 d1 1\\nq2 0 d2 1\\n' > out/qrels", out: [qrels] }
  fit: { in: { q: judged.qrels }, run: "awk '{ print $1, \"Q0\", $3, 1, 1, \"x\" }' in/q > out/run", out: [run] }
  score: { uses: score.ranking, in: { truth: judged.qrels, predictions: fit.run } }

--- oversampling before the split | undecided | parts.train (column target) -> fit -> score
  over: { in: { all.csv: inputs.data }, run: "(cat in/all.csv; grep '1$' in/all.csv) | cut -d, -f2- > out/more.csv", out: [more.csv] }
  rows: { uses: table.read, in: { file: over.more.csv }, with: { row_id: id } }
  parts: { uses: table.split, in: { table: rows.table }, with: { parts: *parts } }
  hidden: { uses: table.csv, in: { table: parts.test }, with: { without: [target] } }
  fit: { in: { train: parts.train, t: hidden.file }, run: "awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == \"id\") c = i; print \"id,prediction\"; next } { print $c \",1\" }' in/t > out/p.csv", out: [p.csv] }
  score: { SCORE, in: { truth: parts.test, predictions: fit.p.csv } }

--- oversampling before the folds | undecided | folds[fold=1].train (column target) -> fit[fold=1] -> score
  over:
    in: { all.csv: inputs.data }
    run: |
      (cat in/all.csv; grep '1$' in/all.csv) | awk -F, -v OFS=, '{ $1 = NR == 1 ? "row_id" : NR } 1' > out/more.csv
    out: [more.csv]
  folds: { uses: table.folds, matrix: { fold: [1, 2] }, in: { table: over.more.csv }, with: { folds: 2, fold: "${fold}" } }
  hidden: { uses: table.csv, in: { table: folds.test }, with: { without: [target] } }
  fit: { in: { model: inputs.model, train: folds.train, t: hidden.file }, run: sh in/model in/t | sed 1s/id/row_id/ > out/p.csv, out: [p.csv] }
  score: { SCORE, in: { truth: over.more.csv }, gather: { predictions: fit.p.csv }, with: { id: row_id } }

--- learning to rank, with the wrong column hidden | exposed | split.test (columns id, target) -> hidden -> fit -> score
  hidden: { uses: table.csv, in: { table: split.test }, with: { without: [flag] } }
  fit: { in: { t: hidden.file }, run: "sed 1s/x/score/ in/t | cut -d, -f1-3 > out/run.csv", out: [run.csv] }
  score: { uses: score.ranking, in: { truth: split.test, predictions: fit.run.csv }, with: { query: site, document: id, relevance: target } }

--- a metric's script with a function of its own, and the wrong column hidden | exposed | split.test (column target) -> hidden -> fit -> score
  script: { run: "echo 'fn hit(a, b) { a.target == b.prediction } fn score(row, guess) { #{ hit: hit(row, guess) } }' > out/metric.rhai", out: [metric.rhai] }
  hidden: { uses: table.csv, in: { table: split.test }, with: { without: [flag] } }
  fit: { FIT, in: { model: inputs.model, test.csv: hidden.file } }
  score: { uses: score.custom, in: { truth: split.test, predictions: fit.predictions.csv, script: script.metric.rhai } }
