# RSM -> sigmoids on PCA-SIFT.
name: table-3.12
recipe: thesis
selection: test
data: {format: voc, path: ~/rsmdist-data/VOCdevkit/VOC2007}
features: {kind: pca-sift, words: [512, 1024, 2048, 4096]}
model:
  - kind: rsm
    hidden: words
    epochs: [100, 250, 400, 500, 750, 1000]
    learning_rate: 1e-4
    features: {words: 512}
    finetune: {learning_rate: 1e-4}
  - kind: rsm
    hidden: words
    epochs: [100, 250, 400, 500, 750, 1000]
    learning_rate: 1e-4
    features: {words: [1024, 2048, 4096]}
  - {kind: logistic, weighting: tf}
  - {kind: mlp, hidden: words, weighting: [tf, tf-idf]}
