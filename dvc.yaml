# `fingerprint` writes a record for each stage into data/fingerprints: the version of its result, the
# parameters that it reads, and the hashes of its models and plug-ins. A stage reruns when its record
# or its inputs change. DVC runs the stages in this order where it can, so a wrong score stops the
# study before any training.
#
# `--single-item` skips `fingerprint`, so each stage also names its parameters. Those that an older
# params.yaml may lack follow `--` in its command, since `params` would demand them.
vars:
  - {define: {}, noise: {}, retrieval: {}}

stages:
  fingerprint:
    desc: Check the parameters and plug-ins, read the caption files, and write each stage's record.
    cmd: python -m simicl.stages.fingerprint
    always_changed: true
    params:
      - params.yaml:
    outs:
      - data/fingerprints
      - models.json: {cache: false, persist: true}

  prepare:
    desc: One table of pairs, with their groups and folds.
    cmd: python -m simicl.stages.prepare
    params: [dataset, "datasets.${dataset}"]
    deps: [data/fingerprints/prepare.json, data/fingerprints/dataset]
    outs: [data/prepared]

  noise:
    desc: Each fold's training pairs, with noise.rate of their captions made wrong.
    cmd: python -m simicl.stages.noise -- ${noise}
    deps: [data/fingerprints/noise.json, data/prepared]
    outs: [data/training]

  score:
    foreach: ${methods}
    do:
      desc: How hard each training pair is.
      cmd: python -m simicl.stages.score ${item} -- ${define}
      params: [score]
      deps:
        - data/fingerprints/score/${item}.json
        - data/prepared/pairs.parquet
        - data/training
      outs:
        - data/scores/${item}.parquet
        - data/scores/folds/${item}
        - data/costs/${item}.json

  findings:
    desc: The pairs that are probably wrong.
    cmd: python -m simicl.stages.findings
    params: [score, report]
    deps: [data/fingerprints/findings.json, data/prepared, data/training]
    outs: [data/findings, data/costs/_findings.json]

  curriculum:
    foreach: ${methods}
    do:
      desc: The plan, which is all that training knows of a method.
      cmd: python -m simicl.stages.curriculum ${item} -- ${define}
      params: [curriculum]
      deps:
        - data/fingerprints/curriculum/${item}.json
        - data/scores/${item}.parquet
        - data/scores/folds/${item}
        - data/findings
      outs:
        - data/plans/${item}
        - data/curricula/${item}

  features:
    desc: Each photo's pooled vector, and any patch grid or tokens that the captioner reads.
    cmd: python -m simicl.stages.features
    params: [features, model]
    deps: [data/fingerprints/features.json, data/prepared]
    outs: [data/features]

  test_sets:
    desc: The pairs and features of each further test set.
    cmd: python -m simicl.stages.test_sets
    params: [features, datasets]
    deps:
      - data/fingerprints/test_sets.json
      - data/fingerprints/test_sets
      - data/prepared/pairs.parquet
      - data/prepared/folds.parquet
    outs: [data/test_sets]

  budget:
    desc: How many steps every method gets.
    cmd: python -m simicl.stages.budget
    params: [vocabulary, model, train]
    deps:
      - data/fingerprints/budget.json
      - data/prepared/pairs.parquet
      - data/prepared/folds.parquet
      - data/training
      - data/features/for_captioner.json
    outs: [data/budget.json]

  train:
    foreach: ${methods}
    do:
      desc: For each seed, a captioner, its validation curve and its captions of the test photos.
      cmd: python -m simicl.stages.train ${item}
      params: [seeds, vocabulary, model, train, evaluate]
      deps:
        - data/fingerprints/train/${item}.json
        - data/plans/${item}
        - data/budget.json
        - data/prepared/pairs.parquet
        - data/prepared/folds.parquet
        - data/features/for_captioner.json
        - data/test_sets/for_captioner.json
      outs:
        - data/models/${item}
        - data/curves/${item}
        - data/captions/${item}

  evaluate:
    desc: The scores of every run's captions, and of baselines that need no training.
    cmd: python -m simicl.stages.evaluate
    params: [methods, seeds, evaluate, report]
    deps:
      - data/fingerprints/evaluate.json
      - data/prepared
      - data/training
      - data/captions
      - data/features/pooled.npy
      - data/test_sets/test_sets.json
    outs: [data/evaluations, data/baselines, data/untuned]

  train_retrieval:
    desc: VSE++ or the adapter, with dropout on both sides, and the paper's baseline.
    cmd: python -m simicl.stages.train_retrieval -- ${retrieval}
    deps:
      - data/fingerprints/train_retrieval.json
      - data/prepared/pairs.parquet
      - data/training/pairs.parquet
      - data/features/pooled.npy
    outs: [data/retrieval/trained]

  evaluate_retrieval:
    desc: The retrieval paper's table and analyses, and the calibrated model that search uses.
    cmd: python -m simicl.stages.evaluate_retrieval -- ${retrieval}
    deps:
      - data/fingerprints/evaluate_retrieval.json
      - data/prepared/pairs.parquet
      - data/retrieval/trained
      - data/test_sets/test_sets.json
    outs:
      - data/retrieval/model
      - data/retrieval/evaluation
      - metrics/uncertainty.json: {cache: false}
    metrics:
      - metrics/retrieval.json: {cache: false}
      - metrics/retrieval_val.json: {cache: false}

  report:
    desc: The verdict, the metrics files and the HTML report.
    cmd: python -m simicl.stages.report
    params: [methods, seeds, report]
    deps:
      - data/fingerprints/report.json
      - data/prepared
      - data/training
      - data/budget.json
      - data/costs
      - data/curricula
      - data/findings
      - data/retrieval/evaluation
      - data/curves
      - data/evaluations
      - data/baselines
      - data/test_sets/test_sets.json
    outs:
      - data/report
      - metrics/baselines.json: {cache: false}
      - metrics/by.json: {cache: false}
      - metrics/cost.json: {cache: false}
      - metrics/curves.csv: {cache: false}
      - metrics/noise.json: {cache: false}
      - metrics/result.json: {cache: false}
      - metrics/test_sets: {cache: false}
      - metrics/verdict.json: {cache: false}
    metrics: # Only what decides, since DVC prints every number of these.
      - metrics/methods: {cache: false}
      - metrics/validation.json: {cache: false}

plots:
  - data/retrieval/evaluation/plots
  - validation by step:
      template: data/report/curves.vl.json
      title: Validation CIDEr (◆ marks a merge)
      x: step
      y:
        metrics/curves.csv: CIDEr
  - validation by time:
      template: data/report/curves.vl.json
      title: Validation CIDEr (◆ marks a merge)
      x: seconds
      y:
        metrics/curves.csv: CIDEr
