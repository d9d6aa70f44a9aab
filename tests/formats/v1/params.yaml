# Every key is checked before any work starts. To try a value: dvc exp run -S curriculum.L=5

dataset: scenes                  # a key of `datasets`
datasets:
  scenes:                        # drawn by the project, so there is nothing to download
    layout: scenes
    pictures: 200                # four captions each; 70% train, 15% validation, 15% test
    seed: 0
  flickr8k:
    layout: flickr8k
    root: null                   # the folder with Flickr8k.token.txt, the three lists and the photos

# vanilla: no curriculum. random: Baby Step over a random order. simi: Baby Step, most similar first.
methods: [vanilla, random, simi]
seeds: [0]                       # each method is trained once for each seed

features:                        # what the captioner sees of a photo
  encoder: google/siglip-base-patch16-224  # a SigLIP on Hugging Face, or a folder that holds one
  grid: 4                        # the patches are averaged down to grid x grid regions

score:
  simi:
    encoder: google/siglip-base-patch16-224
  random:
    seed: 0                      # of the order, which all training seeds share

curriculum:
  L: 3                           # buckets; the paper chose 3 for Flickr30k and 5 for COCO

vocabulary:
  min_count: 6                   # rarer words of the training captions become <unknown>
  max_words: 16                  # training captions are clipped to this, and no output is longer

model:
  architecture: transformer
  width: 192
  feedforward: 512
  heads: 4
  encoder_layers: 1
  decoder_layers: 2
  dropout: 0.2

train:                           # the same for every method
  batch_pairs: 50                # at most; 50 is ten photos with five captions each
  learning_rate: 0.002           # the peak: a linear warm-up, then a fall as 1/sqrt(step)
  warmup_steps: 200
  weight_decay: 0.05
  label_smoothing: 0.0
  max_gradient_norm: 1.0
  average_decay: 0.998           # a moving average of the weights is validated and kept; 0 is off
  min_steps_per_validation: 40   # validation follows each epoch, once this many steps have passed
  patience: 2                    # validations with no new best before a merge, or before the end
  max_steps: 8000

evaluate:
  beam: 3                        # on the test split; 1 is greedy, as validation always is

report:
  method: simi                   # whose test scores metrics/result.json holds
