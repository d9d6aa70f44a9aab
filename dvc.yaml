# docs/pipeline.md draws the graph. A stage depends on its module and on the packages that it
# imports, which a test checks. DVC cannot give one item of a `foreach` dependencies of its own, so
# score@METHOD depends on the folder data/teachers/METHOD, which is empty unless the method needs a
# trained model.
stages:
  fingerprint:
    desc: Check the parameters, read the caption files, and notice changes to the photos.
    cmd: python -m stages.fingerprint
    always_changed: true
    outs:
      - data/fingerprints
      - data/models/vanilla/teaching.json

  prepare:
    desc: One table of pairs with their splits.
    cmd: python -m stages.prepare
    params:
      - dataset
      - datasets.${dataset}
    deps:
      - data/fingerprints/dataset
      - stages/prepare.py
      - stages/workspace.py
      - pipeline/core
      - pipeline/pairs
      - pipeline/formats
    outs: [data/prepared]

  noise:
    desc: The training pairs, with noise.rate of their captions made wrong.
    cmd: python -m stages.noise
    deps:
      - data/prepared
      - data/fingerprints/noise.json
      - stages/noise.py
      - stages/workspace.py
      - pipeline/core
      - pipeline/pairs
      - pipeline/encoders
      - pipeline/curation
    outs: [data/training]

  features:
    desc: Each photo's pooled vector and patch grid, and its tokens for a pretrained captioner.
    cmd: python -m stages.features
    params: [features]
    deps:
      - data/prepared
      - data/fingerprints/features.json
      - stages/features.py
      - stages/workspace.py
      - pipeline/core
      - pipeline/pairs
      - pipeline/encoders
    outs: [data/features]

  test_sets:
    desc: The pairs and features of each further test set.
    cmd: python -m stages.test_sets
    params: [features]
    deps:
      - data/prepared/pairs.parquet
      - data/fingerprints/features.json
      - data/fingerprints/test_sets
      - stages/test_sets.py
      - stages/workspace.py
      - pipeline/core
      - pipeline/pairs
      - pipeline/formats
      - pipeline/encoders
    outs: [data/test_sets]

  train_retrieval:
    desc: VSE++ or the adapter, with dropout on both sides, and the paper's baseline.
    cmd: python -m stages.train_retrieval
    deps:
      - data/fingerprints/train_retrieval.json
      - data/prepared/pairs.parquet
      - data/training/pairs.parquet
      - data/features/pooled.npy
      - stages/train_retrieval.py
      - stages/workspace.py
      - pipeline/core
      - pipeline/pairs
      - pipeline/encoders
      - pipeline/training
      - pipeline/retrieval
    outs:
      - data/retrieval/trained
      - data/teachers/simi-vse/teacher.json
      - data/teachers/uncertainty/teacher.json

  evaluate_retrieval:
    desc: The retrieval paper's table and analyses, and the calibrated model that search uses.
    cmd: python -m stages.evaluate_retrieval
    deps:
      - data/fingerprints/evaluate_retrieval.json
      - data/prepared/pairs.parquet
      - data/retrieval/trained
      - data/test_sets/test_sets.json
      - stages/evaluate_retrieval.py
      - stages/workspace.py
      - pipeline/core
      - pipeline/pairs
      - pipeline/evaluation
      - pipeline/encoders
      - pipeline/training
      - pipeline/retrieval
      - pipeline/report
    outs:
      - data/retrieval/model
      - data/retrieval/evaluation
    metrics:
      - metrics/retrieval.json: {cache: false}
      - metrics/retrieval_val.json: {cache: false}
      - metrics/uncertainty.json: {cache: false}

  teacher:
    desc: Point bootstrap to the trained vanilla model.
    cmd: python -m stages.teacher
    deps:
      - data/models/vanilla
      - stages/teacher.py
      - stages/workspace.py
      - pipeline/core
    outs: [data/teachers/bootstrap/teacher.json]

  score:
    foreach: ${methods}
    do:
      desc: How hard each training pair is.
      cmd: python -m stages.score ${item}
      deps:
        - data/training
        - data/fingerprints/scorers/${item}.json
        - data/teachers/${item}
        - stages/score.py
        - stages/workspace.py
        - pipeline/core
        - pipeline/pairs
        - pipeline/curriculum
        - pipeline/evaluation
        - pipeline/encoders
        - pipeline/training
        - pipeline/captioning
        - pipeline/retrieval
        - pipeline/scoring
        - pipeline/curation
      outs:
        - data/scores/${item}.parquet
        - data/costs/${item}.json

  findings:
    desc: The pairs that are probably wrong, for the report.
    cmd: python -m stages.findings
    deps:
      - data/prepared
      - data/training
      - data/fingerprints/findings.json
      - stages/findings.py
      - stages/workspace.py
      - pipeline/core
      - pipeline/pairs
      - pipeline/encoders
      - pipeline/scoring
      - pipeline/curation
    outs: [data/findings]

  curriculum:
    foreach: ${methods}
    do:
      desc: The training pairs in buckets. Vanilla's do not change with L, so it is not retrained.
      cmd: python -m stages.curriculum ${item}
      params: [curriculum]
      deps:
        - data/scores/${item}.parquet
        - stages/curriculum.py
        - stages/workspace.py
        - pipeline/core
        - pipeline/curriculum
      outs:
        - data/curricula/${item}

  train:
    matrix:
      method: ${methods}
      seed: ${seeds}
    desc: A captioner and its validation curve.
    cmd: python -m stages.train ${item.method} ${item.seed}
    params: [vocabulary, model, train]
    deps:
      - data/prepared/pairs.parquet
      - data/features
      - data/curricula/${item.method}
      - stages/train.py
      - stages/workspace.py
      - pipeline/core
      - pipeline/pairs
      - pipeline/curriculum
      - pipeline/evaluation
      - pipeline/encoders
      - pipeline/training
      - pipeline/captioning
    outs:
      - data/models/${item.method}/seed${item.seed}
      - data/curves/${item.method}/seed${item.seed}.parquet

  evaluate:
    matrix:
      method: ${methods}
      seed: ${seeds}
    desc: Captions for the test photos, and their scores.
    cmd: python -m stages.evaluate ${item.method} ${item.seed}
    params: [evaluate]
    deps:
      - data/prepared/pairs.parquet
      - data/features
      - data/test_sets
      - data/models/${item.method}/seed${item.seed}
      - stages/evaluate.py
      - stages/workspace.py
      - pipeline/core
      - pipeline/pairs
      - pipeline/curriculum
      - pipeline/evaluation
      - pipeline/encoders
      - pipeline/training
      - pipeline/captioning
    outs:
      - data/evaluations/${item.method}/seed${item.seed}

  untuned:
    desc: The same for a pretrained captioner as it comes. For any other, it does nothing.
    cmd: python -m stages.untuned
    params: [evaluate]
    deps:
      - data/fingerprints/untuned.json
      - data/prepared/pairs.parquet
      - data/features
      - data/test_sets
      - stages/untuned.py
      - stages/evaluate.py
      - stages/workspace.py
      - pipeline/core
      - pipeline/pairs
      - pipeline/curriculum
      - pipeline/evaluation
      - pipeline/encoders
      - pipeline/training
      - pipeline/captioning
    outs: [data/untuned]

  report:
    desc: The metrics files, the comparison table and the HTML report.
    cmd: python -m stages.report
    params: [methods, seeds, dataset, vocabulary, report]
    deps:
      - data/prepared
      - data/training/pairs.parquet
      - data/costs
      - data/curricula
      - data/findings
      - data/retrieval/evaluation
      - data/curves
      - data/evaluations
      - data/untuned
      - data/test_sets/test_sets.json
      - metrics/retrieval.json
      - stages/report.py
      - stages/workspace.py
      - pipeline/core
      - pipeline/pairs
      - pipeline/curriculum
      - pipeline/evaluation
      - pipeline/encoders
      - pipeline/scoring
      - pipeline/curation
      - pipeline/report
    outs: # Seconds differ from run to run, so these two stay out of `dvc metrics diff`.
      - data/report
      - metrics/curves.csv: {cache: false}
      - metrics/cost.json: {cache: false}
    metrics:
      - metrics/methods: {cache: false}
      - metrics/result.json: {cache: false}
      - metrics/test_sets: {cache: false}
      - metrics/validation.json: {cache: false}
      - metrics/verdict.json: {cache: false}
      - metrics/noise.json: {cache: false}

plots:
  - data/retrieval/evaluation/plots
  - validation by step:
      template: pipeline/report/curves.vl.json
      title: Validation CIDEr (◆ marks a merge)
      x: step
      y:
        metrics/curves.csv: CIDEr
  - validation by time:
      template: pipeline/report/curves.vl.json
      title: Validation CIDEr (◆ marks a merge)
      x: seconds
      y:
        metrics/curves.csv: CIDEr
