# The start of every plan of flawed.yaml and honest.yaml. Their stages follow these.
inputs:
  data: data.csv
  again: copy.csv # the same bytes
  resaved: resaved.csv # the same rows, backwards
  bare: bare.csv # with no header
  other: other.csv # other rows, whose ids also start at 1
  folder: folder # holds copy.csv
  model: model.sh
  settings: settings.json
  metric: metric.rhai
stages:
  data: { uses: table.read, in: { file: inputs.data } }
  split: { uses: table.split, in: { table: data.table }, with: { parts: &parts { train: 0.6, validation: 0.2, test: 0.2 } } }
  train_csv: { uses: table.csv, in: { table: split.train } }
  test_csv: { uses: table.csv, in: { table: split.test }, with: { without: [target] } }
