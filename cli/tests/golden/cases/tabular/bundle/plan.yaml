version: 1
name: tabular
inputs: { data: seedlings.csv } # synthetic
params:
  target: { classification: species, regression: height }
  hidden: { classification: [9, 5], regression: [] }
  ignore: { classification: [], regression: [soil, code, species] }

stages:
  split:
    uses: table.split
    in: { table: inputs.data }
    with: { parts: { train: 0.7, test: 0.3 }, group: site }
  net:
    uses: model.mlp
    matrix: { task: [classification, regression] }
    in: { table: split.train }
    with: { task: "${task}", target: "${target[task]}", hidden: "${hidden[task]}", ignore: "${ignore[task]}" }
  fit:
    uses: train
    in: { model: net.checkpoint, data: split.train, validation: split.test }
    with: { epochs: 2, batch: 16 }
  predict:
    uses: predict
    in: { model: fit.checkpoint, data: split.test }
