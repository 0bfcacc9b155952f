# RSM -> RBM -> softmax by the layers' sizes, on information gain.
name: table-3.7
recipe: thesis
selection: test
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
features: {kind: text, vocabulary: infogain}
model:
  kind: dbn
  hidden: [256, 512, 1024, 2048]
  epochs: 1000
  learning_rate: 5e-4
  rbm_hidden: [[256], [512], [1024], [2048], [4096]]
