name: tables
description: Tables, scorers, the gate, the general charts, and what a command sees.
inputs: { plants: plants.csv, european: european.csv, lines: lines.jsonl, codes: codes.csv }
stages:
  plants: { uses: table.read, in: { file: inputs.plants } }
  european:
    uses: table.read
    in: { file: inputs.european }
    with: { encoding: windows-1252, text: [code], row_id: id }
  lines: { uses: table.read, in: { file: inputs.lines } }
  codes: { uses: table.read, in: { file: inputs.codes } }
  some: { uses: table.sample, in: { table: plants.table }, with: { fraction: 0.8, seed: 3 } }
  split:
    uses: table.split
    matrix: { seed: [1, 2] }
    in: { table: some.table }
    with: { parts: { train: 0.5, test: 0.5 }, seed: "${seed}" }
  by_site:
    uses: table.split
    in: { table: plants.table }
    with: { parts: { train: 0.6, tune: 0.2, test: 0.2 }, group: site, stratify: species }
  leakage:
    uses: table.leakage
    in: { train: by_site.train, test: by_site.test }
    with: { columns: [species], allow: true }
  by_guess: # groups of unequal size
    uses: table.split
    in: { table: plants.table }
    with: { parts: { train: 0.6, test: 0.4 }, group: guess }
  copies:
    uses: table.leakage
    in: { train: by_guess.train, test: plants.table }
    with: { ignore: [site, height, estimate, p_fern, p_moss, p_reed, probability], allow: true }
  test_csv: { uses: table.csv, in: { table: split.test }, with: { without: [site] } }
  seen:
    matrix: { fold: [1] }
    in: { data/lines: inputs.lines }
    gather: { tests: test_csv.file }
    with: { learning-rate: 0.5, sizes: [1, 2] }
    run: |
      { find . ! -name seen.txt | sort; cat params.json; ls -A "$HOME"; cat
        echo "$LC_ALL $TZ $PYTHONHASHSEED $fold $learning_rate $sizes"; } > out/seen.txt
      echo '{"files": 3}' > out/metrics.json
    out: [seen.txt, metrics.json]

  heights:
    uses: score.regression
    in: { truth: split.test, predictions: test_csv.file }
    with: { target: height, prediction: estimate, bootstrap: { resamples: 50 } }
  species:
    uses: score.classification
    in: { truth: plants.table, predictions: inputs.plants }
    with: { target: species, prediction: guess, probability: p, bootstrap: { resamples: 50 } }
  flowering:
    uses: score.classification
    in: { truth: plants.table, predictions: inputs.plants }
    with: { target: flowering, bootstrap: { resamples: 50 } }
  by_group:
    uses: score.classification
    in: { truth: by_site.test, predictions: by_site.test }
    with: { target: species, prediction: guess, probability: p }
  verdict:
    uses: gate
    gather: { heights: heights.metrics }
    in: { species: species.metrics, seen: seen.metrics.json }
    with:
      criteria:
        - { name: small error, metric: mae, at_most: 3 }
        - { name: on every seed, metric: rmse, minus_metric: mae, each: seed, below: 2 }
        - { name: accurate, metric: accuracy, above: 0.5 }

  results: { uses: report.table, gather: { scores: heights.metrics }, with: { metrics: [mae, r2] } }
  ranges:
    uses: report.table
    gather: { scores: heights.metrics }
    with: { spread: range, metrics: [{ name: mape, format: percent }] }
  points: { uses: report.points, gather: { scores: heights.metrics }, with: { metric: mae } }
  sheet:
    uses: report.sheet
    in: { plants: plants.table }
    with: { columns: [id, species, height], sort: height, top: 5, csv: true }
  bars:
    uses: report.bars
    in: { scores: species.metrics }
    with: { label: name, low: low, high: high, top: 6 }
  scatter:
    uses: report.scatter
    in: { plants: plants.table }
    with: { x: height, y: estimate, by: species, label: id, diagonal: true }
  histograms:
    uses: report.histograms
    in: { plants: plants.table }
    with: { x: height, by: species }
  panels:
    uses: report.panels
    in: { plants: plants.table }
    with: { panel: species, x: height, y: estimate }
  curves:
    uses: report.curves
    in: { plants: plants.table }
    with: { x: height, y: estimate, smooth: 3, log_y: true }
