# docs/pipeline.md draws the graph. Each stage depends on the modules that it imports, which a
# test checks. DVC cannot give one item of a `foreach` dependencies of its own, so score@METHOD
# depends on the folder data/scorers/METHOD, into which other stages write what that method needs.
stages:
  fingerprint:
    desc: Check the parameters, and notice changes to the source files.
    cmd: python -m stages.fingerprint
    always_changed: true
    outs:
      - data/fingerprints
      - data/models/vanilla/teaching.json
      - data/scorers/vanilla/scorer.json
      - data/scorers/random/scorer.json
      - data/scorers/simi/scorer.json
      - data/scorers/anti/scorer.json
      - data/scorers/filter/scorer.json
      - data/scorers/repair/scorer.json
      - data/scorers/conditioned/scorer.json
      - data/scorers/simi-clip/scorer.json
      - data/scorers/simi-vilt/scorer.json
      - data/scorers/simi-vilt-cc/scorer.json
      - data/scorers/simi-vilt-fl/scorer.json
      - data/scorers/addup/scorer.json
      - data/scorers/bootstrap/scorer.json
      - data/scorers/simi-vse/scorer.json
      - data/scorers/uncertainty/scorer.json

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
      - pipeline/compute.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/progress.py
      - pipeline/settings.py
      - pipeline/datasets/coco.py
      - pipeline/datasets/coco_files.py
      - pipeline/datasets/flickr8k.py
      - pipeline/datasets/folders.py
      - pipeline/datasets/json_files.py
      - pipeline/datasets/karpathy.py
      - pipeline/datasets/layouts.py
      - pipeline/datasets/own_data.py
      - pipeline/datasets/photo_names.py
      - pipeline/datasets/photos.py
      - pipeline/datasets/preparation.py
      - pipeline/datasets/scene_drawing.py
      - pipeline/datasets/scenes.py
      - pipeline/datasets/source.py
      - pipeline/datasets/splits.py
      - pipeline/datasets/table.py
      - pipeline/datasets/text_files.py
      - pipeline/readers/coco.py
      - pipeline/readers/delimited.py
      - pipeline/readers/formats.py
      - pipeline/readers/json_lines.py
      - pipeline/readers/json_list.py
      - pipeline/readers/karpathy.py
      - pipeline/readers/parquet.py
      - pipeline/readers/records.py
      - pipeline/readers/sidecar.py
      - pipeline/readers/token.py
    outs:
      - data/prepared

  noise:
    desc: The training pairs, with noise.rate of their captions swapped.
    cmd: python -m stages.noise
    deps:
      - data/prepared
      - data/fingerprints/noise.json
      - stages/noise.py
      - stages/workspace.py
      - pipeline/compute.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/hardware.py
      - pipeline/packing.py
      - pipeline/prefetch.py
      - pipeline/progress.py
      - pipeline/settings.py
      - pipeline/datasets/noise.py
      - pipeline/datasets/photos.py
      - pipeline/datasets/source.py
      - pipeline/datasets/table.py
      - pipeline/encoders/auto_model.py
      - pipeline/encoders/cached.py
      - pipeline/encoders/checkpoints.py
      - pipeline/encoders/families.py
      - pipeline/encoders/filling.py
      - pipeline/encoders/loading.py
      - pipeline/encoders/open_clip_model.py
      - pipeline/encoders/settings.py
      - pipeline/encoders/siglip.py
      - pipeline/encoders/store.py
      - pipeline/encoders/vgg.py
    outs:
      - data/training

  features:
    desc: Each photo's pooled vector and patch grid.
    cmd: python -m stages.features
    params:
      - features
    deps:
      - data/prepared
      - data/fingerprints/models.parquet
      - stages/features.py
      - stages/workers.py
      - stages/workspace.py
      - pipeline/compute.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/hardware.py
      - pipeline/packing.py
      - pipeline/prefetch.py
      - pipeline/progress.py
      - pipeline/settings.py
      - pipeline/datasets/photos.py
      - pipeline/datasets/source.py
      - pipeline/datasets/table.py
      - pipeline/encoders/array_files.py
      - pipeline/encoders/auto_model.py
      - pipeline/encoders/bottom_up.py
      - pipeline/encoders/cached.py
      - pipeline/encoders/checkpoints.py
      - pipeline/encoders/extraction.py
      - pipeline/encoders/families.py
      - pipeline/encoders/features.py
      - pipeline/encoders/filling.py
      - pipeline/encoders/loading.py
      - pipeline/encoders/open_clip_model.py
      - pipeline/encoders/settings.py
      - pipeline/encoders/siglip.py
      - pipeline/encoders/store.py
      - pipeline/encoders/vgg.py
    outs:
      - data/features

  test_sets:
    desc: The pairs and features of each further test set.
    cmd: python -m stages.test_sets
    params:
      - features
    deps:
      - data/prepared/pairs.parquet
      - data/fingerprints/models.parquet
      - data/fingerprints/test_sets.json
      - stages/test_sets.py
      - stages/workspace.py
      - pipeline/compute.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/hardware.py
      - pipeline/packing.py
      - pipeline/prefetch.py
      - pipeline/progress.py
      - pipeline/settings.py
      - pipeline/datasets/coco.py
      - pipeline/datasets/coco_files.py
      - pipeline/datasets/flickr8k.py
      - pipeline/datasets/folders.py
      - pipeline/datasets/json_files.py
      - pipeline/datasets/karpathy.py
      - pipeline/datasets/layouts.py
      - pipeline/datasets/own_data.py
      - pipeline/datasets/photo_names.py
      - pipeline/datasets/photos.py
      - pipeline/datasets/preparation.py
      - pipeline/datasets/scene_drawing.py
      - pipeline/datasets/scenes.py
      - pipeline/datasets/source.py
      - pipeline/datasets/splits.py
      - pipeline/datasets/table.py
      - pipeline/datasets/text_files.py
      - pipeline/encoders/array_files.py
      - pipeline/encoders/auto_model.py
      - pipeline/encoders/bottom_up.py
      - pipeline/encoders/cached.py
      - pipeline/encoders/checkpoints.py
      - pipeline/encoders/extraction.py
      - pipeline/encoders/families.py
      - pipeline/encoders/features.py
      - pipeline/encoders/filling.py
      - pipeline/encoders/loading.py
      - pipeline/encoders/open_clip_model.py
      - pipeline/encoders/settings.py
      - pipeline/encoders/siglip.py
      - pipeline/encoders/store.py
      - pipeline/encoders/vgg.py
      - pipeline/readers/coco.py
      - pipeline/readers/delimited.py
      - pipeline/readers/formats.py
      - pipeline/readers/json_lines.py
      - pipeline/readers/json_list.py
      - pipeline/readers/karpathy.py
      - pipeline/readers/parquet.py
      - pipeline/readers/records.py
      - pipeline/readers/sidecar.py
      - pipeline/readers/token.py
    outs:
      - data/test_sets

  train_retrieval:
    desc: VSE++ with dropout on both sides, and the paper's baseline.
    cmd: python -m stages.train_retrieval
    deps:
      - data/fingerprints/train_retrieval.json
      - data/prepared/pairs.parquet
      - data/training/pairs.parquet
      - data/features/pooled.npy
      - stages/train_retrieval.py
      - stages/checkpoints.py
      - stages/workspace.py
      - pipeline/compute.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/hardware.py
      - pipeline/packing.py
      - pipeline/prefetch.py
      - pipeline/progress.py
      - pipeline/resumption.py
      - pipeline/settings.py
      - pipeline/weights.py
      - pipeline/captioning/batch.py
      - pipeline/captioning/captioner.py
      - pipeline/captioning/dropout.py
      - pipeline/captioning/settings.py
      - pipeline/captioning/vocabulary.py
      - pipeline/datasets/photos.py
      - pipeline/datasets/source.py
      - pipeline/datasets/table.py
      - pipeline/encoders/array_files.py
      - pipeline/encoders/auto_model.py
      - pipeline/encoders/cached.py
      - pipeline/encoders/checkpoints.py
      - pipeline/encoders/families.py
      - pipeline/encoders/features.py
      - pipeline/encoders/filling.py
      - pipeline/encoders/loading.py
      - pipeline/encoders/open_clip_model.py
      - pipeline/encoders/settings.py
      - pipeline/encoders/siglip.py
      - pipeline/encoders/store.py
      - pipeline/encoders/vgg.py
      - pipeline/retrieval/collection.py
      - pipeline/retrieval/embedding.py
      - pipeline/retrieval/model.py
      - pipeline/retrieval/ranks.py
      - pipeline/retrieval/retriever.py
      - pipeline/retrieval/settings.py
      - pipeline/retrieval/training.py
      - pipeline/retrieval/vectors.py
    outs:
      - data/retrieval/trained
      - data/scorers/simi-vse/teacher.json
      - data/scorers/uncertainty/teacher.json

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
      - pipeline/compute.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/hardware.py
      - pipeline/packing.py
      - pipeline/prefetch.py
      - pipeline/progress.py
      - pipeline/settings.py
      - pipeline/weights.py
      - pipeline/captioning/batch.py
      - pipeline/captioning/captioner.py
      - pipeline/captioning/dropout.py
      - pipeline/captioning/settings.py
      - pipeline/captioning/vocabulary.py
      - pipeline/datasets/photos.py
      - pipeline/datasets/source.py
      - pipeline/datasets/table.py
      - pipeline/encoders/array_files.py
      - pipeline/encoders/auto_model.py
      - pipeline/encoders/cached.py
      - pipeline/encoders/checkpoints.py
      - pipeline/encoders/families.py
      - pipeline/encoders/features.py
      - pipeline/encoders/filling.py
      - pipeline/encoders/loading.py
      - pipeline/encoders/open_clip_model.py
      - pipeline/encoders/settings.py
      - pipeline/encoders/siglip.py
      - pipeline/encoders/store.py
      - pipeline/encoders/vgg.py
      - pipeline/evaluation/auroc.py
      - pipeline/report/figures.py
      - pipeline/report/retrieval_files.py
      - pipeline/report/retrieval_plots.py
      - pipeline/report/retrieval_summary.py
      - pipeline/retrieval/calibration.py
      - pipeline/retrieval/choices.py
      - pipeline/retrieval/collection.py
      - pipeline/retrieval/confidence.py
      - pipeline/retrieval/domains.py
      - pipeline/retrieval/embedding.py
      - pipeline/retrieval/mc_dropout.py
      - pipeline/retrieval/model.py
      - pipeline/retrieval/queries.py
      - pipeline/retrieval/ranks.py
      - pipeline/retrieval/rejection.py
      - pipeline/retrieval/reranking.py
      - pipeline/retrieval/retriever.py
      - pipeline/retrieval/settings.py
      - pipeline/retrieval/study.py
      - pipeline/retrieval/vectors.py
    outs:
      - data/retrieval/model
      - data/retrieval/evaluation
    metrics:
      - metrics/retrieval.json:
          cache: false
      - metrics/retrieval_val.json:
          cache: false
      - metrics/uncertainty.json:
          cache: false

  teacher:
    desc: Point bootstrap to the trained vanilla model.
    cmd: python -m stages.teacher
    deps:
      - data/models/vanilla
      - stages/teacher.py
      - stages/workspace.py
      - pipeline/compute.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/progress.py
      - pipeline/settings.py
    outs:
      - data/scorers/bootstrap/teacher.json

  score:
    foreach: ${methods}
    do:
      desc: How hard each training pair is.
      cmd: python -m stages.score ${item}
      deps:
        - data/training
        - data/scorers/${item}
        - stages/score.py
        - stages/workers.py
        - stages/workspace.py
        - pipeline/compute.py
        - pipeline/errors.py
        - pipeline/files.py
        - pipeline/hardware.py
        - pipeline/methods.py
        - pipeline/packing.py
        - pipeline/prefetch.py
        - pipeline/progress.py
        - pipeline/settings.py
        - pipeline/weights.py
        - pipeline/captioning/aoanet.py
        - pipeline/captioning/attention.py
        - pipeline/captioning/batch.py
        - pipeline/captioning/butd.py
        - pipeline/captioning/captioner.py
        - pipeline/captioning/dropout.py
        - pipeline/captioning/levels.py
        - pipeline/captioning/likelihood.py
        - pipeline/captioning/model_folder.py
        - pipeline/captioning/recurrent.py
        - pipeline/captioning/settings.py
        - pipeline/captioning/training_set.py
        - pipeline/captioning/transformer.py
        - pipeline/captioning/transformer_layers.py
        - pipeline/captioning/vocabulary.py
        - pipeline/curriculum/mismatches.py
        - pipeline/curriculum/sampler.py
        - pipeline/datasets/photos.py
        - pipeline/datasets/source.py
        - pipeline/datasets/table.py
        - pipeline/encoders/array_files.py
        - pipeline/encoders/auto_model.py
        - pipeline/encoders/cached.py
        - pipeline/encoders/checkpoints.py
        - pipeline/encoders/families.py
        - pipeline/encoders/features.py
        - pipeline/encoders/filling.py
        - pipeline/encoders/loading.py
        - pipeline/encoders/open_clip_model.py
        - pipeline/encoders/settings.py
        - pipeline/encoders/siglip.py
        - pipeline/encoders/store.py
        - pipeline/encoders/vgg.py
        - pipeline/retrieval/collection.py
        - pipeline/retrieval/model.py
        - pipeline/retrieval/retriever.py
        - pipeline/retrieval/settings.py
        - pipeline/retrieval/vectors.py
        - pipeline/scoring/addup.py
        - pipeline/scoring/bootstrap.py
        - pipeline/scoring/controls.py
        - pipeline/scoring/detector.py
        - pipeline/scoring/language_model.py
        - pipeline/scoring/matching.py
        - pipeline/scoring/rematching.py
        - pipeline/scoring/retrieval.py
        - pipeline/scoring/scorers.py
        - pipeline/scoring/settings.py
        - pipeline/scoring/similarity.py
        - pipeline/scoring/vilt.py
      outs:
        - data/scores/${item}.parquet
        - data/costs/${item}.json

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
        - pipeline/compute.py
        - pipeline/errors.py
        - pipeline/files.py
        - pipeline/methods.py
        - pipeline/progress.py
        - pipeline/settings.py
        - pipeline/curriculum/baby_step.py
        - pipeline/curriculum/buckets.py
        - pipeline/curriculum/fixed_step.py
        - pipeline/curriculum/linear.py
        - pipeline/curriculum/mismatches.py
        - pipeline/curriculum/pacing.py
        - pipeline/curriculum/plan.py
        - pipeline/curriculum/root.py
        - pipeline/curriculum/settings.py
        - pipeline/curriculum/uses.py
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
      - stages/checkpoints.py
      - stages/workers.py
      - stages/workspace.py
      - pipeline/compute.py
      - pipeline/distributed.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/hardware.py
      - pipeline/packing.py
      - pipeline/prefetch.py
      - pipeline/progress.py
      - pipeline/resumption.py
      - pipeline/settings.py
      - pipeline/weights.py
      - pipeline/captioning/aoanet.py
      - pipeline/captioning/attention.py
      - pipeline/captioning/batch.py
      - pipeline/captioning/butd.py
      - pipeline/captioning/captioner.py
      - pipeline/captioning/decoding.py
      - pipeline/captioning/dropout.py
      - pipeline/captioning/levels.py
      - pipeline/captioning/loop.py
      - pipeline/captioning/model_folder.py
      - pipeline/captioning/optimisation.py
      - pipeline/captioning/recurrent.py
      - pipeline/captioning/settings.py
      - pipeline/captioning/training.py
      - pipeline/captioning/training_set.py
      - pipeline/captioning/transformer.py
      - pipeline/captioning/transformer_layers.py
      - pipeline/captioning/vocabulary.py
      - pipeline/curriculum/baby_step.py
      - pipeline/curriculum/buckets.py
      - pipeline/curriculum/fixed_step.py
      - pipeline/curriculum/linear.py
      - pipeline/curriculum/pacing.py
      - pipeline/curriculum/plan.py
      - pipeline/curriculum/root.py
      - pipeline/curriculum/sampler.py
      - pipeline/datasets/source.py
      - pipeline/datasets/table.py
      - pipeline/encoders/features.py
      - pipeline/evaluation/cider.py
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
      - data/test_sets
      - data/models/${item.method}/seed${item.seed}
      - stages/evaluate.py
      - stages/workspace.py
      - pipeline/compute.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/hardware.py
      - pipeline/packing.py
      - pipeline/progress.py
      - pipeline/settings.py
      - pipeline/weights.py
      - pipeline/captioning/aoanet.py
      - pipeline/captioning/attention.py
      - pipeline/captioning/batch.py
      - pipeline/captioning/butd.py
      - pipeline/captioning/captioner.py
      - pipeline/captioning/decoding.py
      - pipeline/captioning/dropout.py
      - pipeline/captioning/levels.py
      - pipeline/captioning/model_folder.py
      - pipeline/captioning/recurrent.py
      - pipeline/captioning/settings.py
      - pipeline/captioning/transformer.py
      - pipeline/captioning/transformer_layers.py
      - pipeline/captioning/vocabulary.py
      - pipeline/datasets/source.py
      - pipeline/datasets/table.py
      - pipeline/encoders/features.py
      - pipeline/evaluation/caption_metrics.py
      - pipeline/evaluation/cider.py
      - pipeline/evaluation/java.py
      - pipeline/evaluation/meteor.py
      - pipeline/evaluation/references.py
      - pipeline/evaluation/spice.py
      - pipeline/evaluation/tokenizer.py
    outs:
      - data/evaluations/${item.method}/seed${item.seed}

  report:
    desc: The metrics files, the comparison table and the HTML report.
    cmd: python -m stages.report
    params:
      - methods
      - seeds
      - dataset
      - vocabulary
      - report
    deps:
      - data/prepared
      - data/training/pairs.parquet
      - data/costs
      - data/curricula
      - data/retrieval/evaluation
      - data/curves
      - data/evaluations
      - metrics/retrieval.json
      - data/test_sets/test_sets.json
      - pipeline/report/page.html
      - stages/report.py
      - stages/workspace.py
      - pipeline/compute.py
      - pipeline/errors.py
      - pipeline/files.py
      - pipeline/methods.py
      - pipeline/progress.py
      - pipeline/settings.py
      - pipeline/captioning/settings.py
      - pipeline/captioning/vocabulary.py
      - pipeline/curriculum/baby_step.py
      - pipeline/curriculum/buckets.py
      - pipeline/curriculum/fixed_step.py
      - pipeline/curriculum/linear.py
      - pipeline/curriculum/pacing.py
      - pipeline/curriculum/plan.py
      - pipeline/curriculum/root.py
      - pipeline/datasets/photos.py
      - pipeline/datasets/source.py
      - pipeline/datasets/table.py
      - pipeline/datasets/weaknesses.py
      - pipeline/evaluation/auroc.py
      - pipeline/evaluation/verdict.py
      - pipeline/report/comparison.py
      - pipeline/report/costs.py
      - pipeline/report/detection.py
      - pipeline/report/figures.py
      - pipeline/report/page.py
      - pipeline/report/settings.py
      - pipeline/report/verdicts.py
      - pipeline/scoring/outliers.py
    outs:
      - data/report
      - metrics/curves.csv:
          cache: false
    metrics:
      - metrics/methods:
          cache: false
      - metrics/result.json:
          cache: false
      - metrics/test_sets:
          cache: false
      - metrics/validation.json:
          cache: false
      - metrics/verdict.json:
          cache: false
      - metrics/cost.json:
          cache: false
      - metrics/noise.json:
          cache: false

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
