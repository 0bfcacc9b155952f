# Linear SVMs on the counts, and on an auto-encoder's 128 codes.
name: table-3.21
recipe: thesis
selection: test
data: {format: voc, path: ~/rsmdist-data/VOCdevkit/VOC2007}
features:
  kind: sift
  words: 2048
  contrast_threshold: 0.014  # SIFT++'s 1,235 descriptors an image
model:
  - {kind: svm, weighting: [tf, hellinger], c: [0.1, 1]}
  - {kind: autoencoder, hidden: 2048, rbm_hidden: [1024, 128], epochs: 500, learning_rate: 1e-4}
