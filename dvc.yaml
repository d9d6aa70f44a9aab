# `fingerprint` writes a record for each stage into data/fingerprints: the version of its result, the
# parameters that it reads, and the hashes of its models and plug-ins. A stage reruns when its record
# or its inputs change. DVC runs the stages in this order where it can, so a wrong score stops the
# study before any training.
vars:
  - define: {}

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
    desc: One table of pairs with their splits.
    cmd: python -m simicl.stages.prepare
    deps: [data/fingerprints/prepare.json, data/fingerprints/dataset]
    outs: [data/prepared]

  noise:
    desc: The training pairs, with noise.rate of their captions made wrong.
    cmd: python -m simicl.stages.noise
    deps: [data/fingerprints/noise.json, data/prepared]
    outs: [data/training]

  score:
    foreach: ${methods}
    do:
      desc: How hard each training pair is.
      cmd: python -m simicl.stages.score ${item}
      deps:
        - data/fingerprints/score/${item}.json
        - data/training
        - data/teachers/${item} # these two are empty unless the score needs a trained model
        - data/taught/${item}
      outs:
        - data/scores/${item}.parquet
        - data/costs/${item}.json

  findings:
    desc: The pairs that are probably wrong.
    cmd: python -m simicl.stages.findings
    deps: [data/fingerprints/findings.json, data/prepared, data/training]
    outs: [data/findings, data/costs/_findings.json]

  curriculum:
    foreach: ${methods}
    do:
      desc: The plan, which is all that training knows of a method.
      cmd: python -m simicl.stages.curriculum ${item}
      deps:
        - data/fingerprints/curriculum/${item}.json
        - data/scores/${item}.parquet
        - data/findings
      outs:
        - data/plans/${item}
        - data/curricula/${item}

  features:
    desc: Each photo's pooled vector, and its patch grid or its tokens for a pretrained captioner.
    cmd: python -m simicl.stages.features
    deps: [data/fingerprints/features.json, data/prepared]
    outs: [data/features]

  test_sets:
    desc: The pairs and features of each further test set.
    cmd: python -m simicl.stages.test_sets
    deps:
      - data/fingerprints/test_sets.json
      - data/fingerprints/test_sets
      - data/prepared/pairs.parquet
    outs: [data/test_sets]

  train:
    matrix:
      method: ${methods}
      seed: ${seeds}
    desc: A captioner and its validation curve.
    cmd: python -m simicl.stages.train ${item.method} ${item.seed}
    deps:
      - data/fingerprints/train.json
      - data/plans/${item.method}
      - data/prepared/pairs.parquet
      - data/features/for_captioner.json
    outs:
      - data/models/${item.method}/seed${item.seed}
      - data/curves/${item.method}/seed${item.seed}.parquet

  evaluate:
    matrix:
      method: ${methods}
      seed: ${seeds}
    desc: Captions for the test photos, and their scores.
    cmd: python -m simicl.stages.evaluate ${item.method} ${item.seed}
    deps:
      - data/fingerprints/evaluate.json
      - data/models/${item.method}/seed${item.seed}
      - data/prepared/pairs.parquet
      - data/features/for_captioner.json
      - data/test_sets/for_captioner.json
    outs:
      - data/evaluations/${item.method}/seed${item.seed}

  untuned:
    desc: The same for a pretrained captioner as it comes. For any other, it does nothing.
    cmd: python -m simicl.stages.untuned
    deps:
      - data/fingerprints/untuned.json
      - data/prepared/pairs.parquet
      - data/features/for_captioner.json
      - data/test_sets/for_captioner.json
    outs: [data/untuned]

  teacher:
    desc: Point the bootstrap score to the trained vanilla model.
    cmd: python -m simicl.stages.teacher
    deps: [data/fingerprints/teacher.json, data/models/vanilla]
    outs: [data/teachers/bootstrap/teacher.json]

  teacher_of:
    foreach: ${define}
    do:
      desc: Make a defined method wait for the trained model that its score needs, if any.
      cmd: python -m simicl.stages.teacher_of ${key}
      deps:
        - data/fingerprints/teacher_of.json
        - data/teachers/${item.score}
      outs:
        - data/taught/${key}/teacher.json

  train_retrieval:
    desc: VSE++ or the adapter, with dropout on both sides, and the paper's baseline.
    cmd: python -m simicl.stages.train_retrieval
    deps:
      - data/fingerprints/train_retrieval.json
      - data/prepared/pairs.parquet
      - data/training/pairs.parquet
      - data/features/pooled.npy
    outs:
      - data/retrieval/trained
      - data/teachers/simi-vse/teacher.json
      - data/teachers/uncertainty/teacher.json

  evaluate_retrieval:
    desc: The retrieval paper's table and analyses, and the calibrated model that search uses.
    cmd: python -m simicl.stages.evaluate_retrieval
    deps:
      - data/fingerprints/evaluate_retrieval.json
      - data/prepared/pairs.parquet
      - data/retrieval/trained
      - data/test_sets/test_sets.json
    outs:
      - data/retrieval/model
      - data/retrieval/evaluation
    metrics:
      - metrics/retrieval.json: {cache: false}
      - metrics/retrieval_val.json: {cache: false}
      - metrics/uncertainty.json: {cache: false}

  report:
    desc: The metrics files, the comparison table and the HTML report.
    cmd: python -m simicl.stages.report
    deps:
      - data/fingerprints/report.json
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
