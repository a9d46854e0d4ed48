%YAML 1.2
---
name: !!str 12
description: >-
  folded
inputs: { x: ~ }
stages:
  a: &a
    matrix: { k: [a, A, "1", 1, { m: [true] }], j: ["\e", 'é'] }
    in: { d/x: inputs.x }
    with: { v: "n${k}" }
    run: |
      true
    out: [o/, m/metrics.json]
    tools: [sh]
    env: [LANG]
    secrets: [TOKEN]
    fingerprint: date
    timeout: 90s
    retries: 1
    cores: 2
  b: *a
  c: { gather: { all: { from: a.o, over: [k] } }, run: true }
