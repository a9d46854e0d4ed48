version: 1
name: words
inputs:
  essay: essay.txt
stages:
  count:
    uses: words.count
    in: { text: inputs.essay }
    with: { long: 6 }
  verdict:
    uses: gate
    in: { counts: count.metrics }
    with:
      criteria:
        - { name: plain words, metric: long_share, at_most: 0.25 }
