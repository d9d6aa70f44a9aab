# fingerprint → prepare ─┬→ features ───────────┬→ train → evaluate → report
#                        └→ score → curriculum ─┘
# Each stage depends on the modules that it imports, which a test checks.
stages:
  fingerprint:
    desc: Check the parameters, and notice changes to the source files.
    cmd: python -m stages.fingerprint
    always_changed: true
    outs:
      - data/fingerprints

  prepare:
    desc: One table of pairs with their splits.
    cmd: python -m stages.prepare
    params:
      - dataset
      - datasets.${dataset}
    deps:
      - data/fingerprints/dataset.parquet
      - stages/prepare.py
      - stages/workspace.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/progress.py
      - pipeline/settings.py
      - pipeline/datasets/flickr8k.py
      - pipeline/datasets/layouts.py
      - pipeline/datasets/photos.py
      - pipeline/datasets/preparation.py
      - pipeline/datasets/scene_drawing.py
      - pipeline/datasets/scenes.py
      - pipeline/datasets/source.py
      - pipeline/datasets/table.py
      - pipeline/datasets/text_files.py
    outs:
      - data/prepared

  features:
    desc: Each photo's pooled vector and patch grid.
    cmd: python -m stages.features
    params:
      - features
    deps:
      - data/prepared
      - data/fingerprints/models.parquet
      - stages/features.py
      - stages/workspace.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/hardware.py
      - pipeline/progress.py
      - pipeline/settings.py
      - pipeline/datasets/photos.py
      - pipeline/datasets/table.py
      - pipeline/encoders/cached.py
      - pipeline/encoders/checkpoints.py
      - pipeline/encoders/extraction.py
      - pipeline/encoders/families.py
      - pipeline/encoders/features.py
      - pipeline/encoders/settings.py
      - pipeline/encoders/siglip.py
      - pipeline/encoders/store.py
    outs:
      - data/features

  score:
    foreach: ${methods}
    do:
      desc: How hard each training pair is.
      cmd: python -m stages.score ${item}
      params:
        - score
      deps:
        - data/prepared
        - data/fingerprints/models.parquet
        - stages/score.py
        - stages/workspace.py
        - pipeline/errors.py
        - pipeline/files.py
        - pipeline/hardware.py
        - pipeline/methods.py
        - pipeline/progress.py
        - pipeline/settings.py
        - pipeline/datasets/photos.py
        - pipeline/datasets/table.py
        - pipeline/encoders/cached.py
        - pipeline/encoders/checkpoints.py
        - pipeline/encoders/families.py
        - pipeline/encoders/siglip.py
        - pipeline/encoders/store.py
        - pipeline/scoring/controls.py
        - pipeline/scoring/scorers.py
        - pipeline/scoring/settings.py
        - pipeline/scoring/similarity.py
      outs:
        - data/scores/${item}.parquet

  curriculum:
    foreach: ${methods}
    do:
      desc: The training pairs in buckets. Vanilla's do not change with L, so it is not retrained.
      cmd: python -m stages.curriculum ${item}
      params:
        - curriculum
      deps:
        - data/scores/${item}.parquet
        - stages/curriculum.py
        - stages/workspace.py
        - pipeline/errors.py
        - pipeline/files.py
        - pipeline/methods.py
        - pipeline/progress.py
        - pipeline/settings.py
        - pipeline/curriculum/buckets.py
        - pipeline/curriculum/plan.py
      outs:
        - data/curricula/${item}

  train:
    matrix:
      method: ${methods}
      seed: ${seeds}
    desc: A captioner and its validation curve.
    cmd: python -m stages.train ${item.method} ${item.seed}
    params:
      - vocabulary
      - model
      - train
    deps:
      - data/prepared/pairs.parquet
      - data/features
      - data/curricula/${item.method}
      - stages/train.py
      - stages/workspace.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/hardware.py
      - pipeline/progress.py
      - pipeline/settings.py
      - pipeline/captioning/batch.py
      - pipeline/captioning/captioner.py
      - pipeline/captioning/decoding.py
      - pipeline/captioning/dropout.py
      - pipeline/captioning/model_folder.py
      - pipeline/captioning/optimisation.py
      - pipeline/captioning/settings.py
      - pipeline/captioning/training.py
      - pipeline/captioning/training_set.py
      - pipeline/captioning/transformer.py
      - pipeline/captioning/transformer_layers.py
      - pipeline/captioning/vocabulary.py
      - pipeline/curriculum/baby_step.py
      - pipeline/curriculum/pacing.py
      - pipeline/curriculum/plan.py
      - pipeline/curriculum/sampler.py
      - pipeline/datasets/table.py
      - pipeline/encoders/features.py
      - pipeline/evaluation/references.py
      - pipeline/evaluation/tokenizer.py
    outs:
      - data/models/${item.method}/seed${item.seed}
      - data/curves/${item.method}/seed${item.seed}.parquet

  evaluate:
    matrix:
      method: ${methods}
      seed: ${seeds}
    desc: Captions for the test photos, and their scores.
    cmd: python -m stages.evaluate ${item.method} ${item.seed}
    params:
      - evaluate
    deps:
      - data/prepared/pairs.parquet
      - data/features
      - data/models/${item.method}/seed${item.seed}
      - stages/evaluate.py
      - stages/workspace.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/hardware.py
      - pipeline/progress.py
      - pipeline/settings.py
      - pipeline/captioning/batch.py
      - pipeline/captioning/captioner.py
      - pipeline/captioning/decoding.py
      - pipeline/captioning/dropout.py
      - pipeline/captioning/model_folder.py
      - pipeline/captioning/settings.py
      - pipeline/captioning/transformer.py
      - pipeline/captioning/transformer_layers.py
      - pipeline/captioning/vocabulary.py
      - pipeline/datasets/table.py
      - pipeline/encoders/features.py
      - pipeline/evaluation/caption_metrics.py
      - pipeline/evaluation/meteor.py
      - pipeline/evaluation/references.py
      - pipeline/evaluation/tokenizer.py
    outs:
      - data/evaluations/${item.method}/seed${item.seed}

  report:
    desc: The metrics files, the curves and the comparison table.
    cmd: python -m stages.report
    params:
      - methods
      - seeds
      - report
    deps:
      - data/curves
      - data/evaluations
      - stages/report.py
      - stages/workspace.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/methods.py
      - pipeline/progress.py
      - pipeline/settings.py
      - pipeline/report/comparison.py
      - pipeline/report/settings.py
    outs:
      - metrics/curves.csv:
          cache: false
    metrics:
      - metrics/methods:
          cache: false
      - metrics/result.json:
          cache: false
      - metrics/validation.json:
          cache: false

plots:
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
