# Every key is checked before any work starts. To try a value: dvc exp run -S curriculum.L=5
# The demo has a tiny model. recipes/real-photos.txt has the values for real photos, which
# `simicl init --captions` sets.

dataset: scenes                  # a key of `datasets`
datasets:
  scenes:                        # drawn by the project, so there is nothing to download
    layout: scenes
    pictures: 200                # four captions each; 70% train, 15% validation, 15% test
    seed: 0
    wrong_share: 0.5             # of the training captions, which describe another scene
    total_photos: null           # for a part of the data set: at most so many photos in all,
    captions_per_photo: null     #   at most so many captions each in training,
    training_photos: null        #   of at most so many photos,
    held_out_photos: null        #   with at most so many in validation, and again in test
  flickr8k:
    layout: flickr8k
    root: null                   # the folder with Flickr8k.token.txt, the three lists and the photos
    regions: null                # bottom-up features: a TSV file, or a folder of TSV or .npz files
    total_photos: null
    captions_per_photo: null
    training_photos: null
    held_out_photos: null
  flickr30k:
    layout: karpathy
    root: null                   # the folder with dataset_flickr30k.json and the photos
    regions: null
    total_photos: null
    captions_per_photo: null
    training_photos: null
    held_out_photos: null
  coco:
    layout: coco
    root: null                   # with dataset_coco.json or COCO's annotations, and the photos
    regions: null
    seed: 0                      # of the splits, where the files give none
    keep_copies_together: true   # copies and other related photos then share a split
    total_photos: null
    captions_per_photo: null
    training_photos: null
    held_out_photos: null
  nocaps:
    layout: coco
    root: null                   # with the validation annotations and the photos
    regions: null
    seed: 0
    keep_copies_together: true
    total_photos: null
    captions_per_photo: null
    training_photos: null
    held_out_photos: null
# Further keys of `datasets` that every trained model is tested on.
test_sets: []
noise:                           # wrong pairs on purpose, in the training split alone
  rate: 0.0                      # the share of captions that are made wrong
  kind: random                   # random or similar swap them among photos; detail changes one word
  seed: 0

# vanilla has no curriculum. These go from easy to hard: simi, simi-fitted, simi-clip, simi-vilt,
# simi-vilt-cc, simi-vilt-fl, simi-vlm, addup, bootstrap (which needs vanilla), simi-vse and
# uncertainty (which need retrieval). The controls are random (no order) and anti (simi, hard
# first). For noisy captions, filter leaves out the pairs that are probably wrong, and repair also
# moves their captions to photos that fit. filter-doubted leaves out the doubted ones too, rewrite
# gives their photos a model's captions, and weighted counts them less.
# conditioned takes the level of simi's score as an input.
methods: [vanilla, random, simi, filter]
# Your own methods, which run once `methods` lists them. Each needs a `score`, and may have an
# `order` (easy-first, hard-first or none), `drop` (wrong, doubted, or a share of the hardest, such
# as 0.2), and its own L, pacing and steps. For none, write `define: {}`.
define:
  clean-simi: {score: simi, drop: wrong}
  # simi-5: {score: simi, L: 5}
  # by-length: {score: example}                   # from plugins/example.py
  # mine: {score: "column:clip_l14", easy: high}  # from a column of your caption file
folds: 1                         # 1 keeps one fixed split. With more, the test photos rotate
seeds: [0, 1, 2, 3, 4]           # each method has a run for each. Seed s tests on fold s mod folds

features:                        # what the captioner sees of a photo
  # An image model on Hugging Face or in a folder, open_clip:MODEL:WEIGHTS, or bottom-up
  encoder: google/siglip-base-patch16-224
  grid: 4                        # the patches are averaged down to grid x grid regions; 0 is none

score:                           # a model is a name on Hugging Face or a folder
  simi:
    encoder: google/siglip-base-patch16-224
  simi-fitted:
    encoder: google/siglip-base-patch16-224
  simi-clip:
    model: ViT-B-32-quickgelu    # an open_clip architecture, or a repository or folder of its own
    pretrained: openai           # for an architecture: one of its tags, or a weights file
  simi-vilt:
    model: dandelin/vilt-b32-mlm-itm
    processor: dandelin/vilt-b32-mlm  # used where the model has no processor files
  simi-vilt-cc:
    model: dandelin/vilt-b32-finetuned-coco
    processor: dandelin/vilt-b32-mlm
  simi-vilt-fl:
    model: dandelin/vilt-b32-finetuned-flickr30k
    processor: dandelin/vilt-b32-mlm
  simi-vlm:
    model: HuggingFaceTB/SmolVLM-500M-Instruct
  addup:
    lambda: 0.6                  # the weight of the detector's term; the caption's has the rest
    K: 10                        # the most confident boxes that count
    detector: facebook/detr-resnet-50
    detector_size: 224           # the photo's shorter side; DETR's own 800 is for full-size photos
    language_model: openai-community/gpt2
  uncertainty:
    samples: 50
    seed: 0
  random:
    seed: 0                      # with the training seed, it draws the order

curriculum:                      # for each method that does not define its own
  L: 3                           # buckets; the paper chose 3 for Flickr30k and 5 for COCO
  pacing: baby-step              # merge when validation stalls; or fixed-step, linear or root,
  steps: 3000                    #   which start with 1/L of the pairs and have all after this step
  levels: 3                      # conditioned: equal groups of pairs, by their score
  writer: HuggingFaceTB/SmolVLM-256M-Instruct  # rewrite: a model, a captioner's folder, or URL#MODEL

vocabulary:                      # of a captioner from nothing
  min_count: 6                   # rarer words of the training captions become <unknown>
  max_words: 16                  # training captions are clipped to this, and no output is longer

model:                           # recipes/ has sizes for real photos, and the paper's
  architecture: transformer      # or butd or aoanet, all from nothing; or pretrained
  width: 64
  feedforward: 128               # transformer
  heads: 4                       # transformer and aoanet
  encoder_layers: 1              # transformer, and aoanet's refiner
  decoder_layers: 1              # transformer
  attention_width: 96            # butd
  dropout: 0.2
  # `pretrained` reads only these six. recipes/pretrained.txt has `train` values for it.
  pretrained: HuggingFaceTB/SmolVLM-256M-Instruct  # any chat model that sees photos, or its folder
  prompt: Caption this image.
  adapt: answer                  # SmolVLM: the adapter acts on the answer alone; or whole
  rank: 8                        # of the LoRA adapter
  max_tokens: 48                 # training captions are cut to this, and no output is longer
  max_pixels: 262144             # a larger photo is shrunk first; not for SmolVLM

train:                           # the same for every method
  batch_pairs: 50                # at most; 50 is ten photos with five captions each
  learning_rate: 0.006           # the peak, after a linear warm-up; for `pretrained`, also auto
  warmup_steps: 20
  stop: budget                   # all take max_steps and test their last weights; or patience
  max_steps: auto                # or a number. auto doubles it while plain training gains from that
  schedule: inverse-sqrt         # patience: the rate then falls as 1/sqrt(step), or by step-decay:
  decay_every: 1800              #   after each of this many steps,
  decay_factor: 0.8              #   the rate is multiplied by this
  adam_beta2: 0.98
  weight_decay: 0.05
  label_smoothing: 0.0
  scheduled_sampling_max: 0.0    # butd and aoanet: the share of inputs that are the model's own
  scheduled_sampling_every: 3000 #   words rises by 0.05 after each of this many steps, up to that
  max_gradient_norm: 1.0
  average_decay: 0.9             # a moving average of the weights is validated and kept; 0 is off
  min_steps_per_validation: 10   # at least so many lie between two validations,
  min_validations: 1             #   unless a run would then have fewer than this
  patience: 2                    # validations with no new best before a merge, or before the end
  self_critical_steps: 0         # further steps that raise CIDEr directly; not for `pretrained`
  self_critical_learning_rate: 0.0002

evaluate:
  beam: 3                        # on the test split; 1 is greedy, as validation always is
  consensus: 0                   # from nothing: instead, the caption that agrees best with so many samples
  java_metrics: false            # METEOR and SPICE, which take some 15 seconds to start

report:
  metric: CIDEr                  # of the verdict; or BLEU-4, ROUGE-L, overlap, or a plug-in's
  by: null                       # a column of the caption file, for whose values the scores are repeated
  method: simi                   # whose test scores metrics/result.json holds
  baseline: null                 # a method that all others are compared with, beside the controls
  unknown_share: 0.5             # a caption with more <unknown> than this is counted and reported
  check_references: true         # also name the validation and test captions that look wrong

retrieval:                       # search, with MC dropout
  enabled: true
  encoder: null                  # null reads `features`; or another encoder, vgg19 or vgg19:FILE
  model:                         # sized for a CPU; recipes/vse-coco.txt has the paper's sizes
    architecture: vse++          # the paper's; or adapter, a small head on each tower of the encoder
    adapter_width: 512
    text_dropout: 0.1            # on the input and output of the GRU, or in the adapter's head
    image_dropout: 0.2           # on the cached features; VGG-19 keeps its own 0.5
    joint_width: 512             # this and the rest are for vse++
    word_width: 128
    gru_width: 256
    min_count: 2                 # rarer words of the training captions become <unknown>
    max_words: 32                # later words of a caption or query are not read
  train:
    seed: 0
    batch_pairs: 128             # vse++
    adapter_batch_pairs: 1024    # an adapter learns only from hard negatives, so it needs many
    margin: 0.2                  # vse++
    learning_rate: 0.002
    epochs: 12
    summed_epochs: 1             # vse++: the first ones sum the hinge over all negatives
    decay_epoch: 8               # after this one, the rate is a tenth
    min_steps_per_epoch: 20      # on little data, an epoch is several passes
    max_gradient_norm: 2.0
    validation_photos: 1000      # at most
    baseline: true               # also train the paper's baseline, with no text dropout
  evaluate:
    samples: [1, 10, 30, 50]     # the table's values of M; the analyses use the largest
    temperatures: [0.2, 0.1, 0.05, 0.03, 0.02, 0.01]  # one is chosen on validation
    fold_photos: 1000
    seed: 0

compute:                         # how the stages run; a change here reruns nothing
  runs_at_once: auto             # about one for each core; or a number; or ray, for a cluster
  processes: 1                   # more than 1, one for each GPU, embeds and trains through torchrun
  # For several machines: a command that starts torchrun on each.
  launcher: []
  checkpoint_seconds: 60         # between the checkpoints from which a stopped training goes on
