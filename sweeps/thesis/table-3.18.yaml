# Few hidden units on 2,048 words.
name: table-3.18
recipe: thesis
selection: test
data: {format: voc, path: ~/rsmdist-data/VOCdevkit/VOC2007}
features:
  kind: sift
  words: 2048
  contrast_threshold: 0.014  # SIFT++'s 1,235 descriptors an image
model:
  - {kind: rsm, hidden: [128, 256, 512, 1024], epochs: [100, 250, 400, 500, 750, 1000], learning_rate: 1e-4}
  - {kind: mlp, hidden: [128, 256, 512, 1024], weighting: [tf, tf-idf]}
