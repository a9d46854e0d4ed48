version: 1
name: resume
description: >-
  A long computation that goes on where it stopped. Press Ctrl-C while it runs, and run it again.

params:
  epochs: 20

inputs:
  trainer: train.py

stages:
  fit:
    in: { train.py: inputs.trainer }
    with: { epochs: "${epochs}", seed: 1 }
    run: python3 in/train.py
    out: [model.json]
    retries: 2 # each retry resumes too
