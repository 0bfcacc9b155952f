# A narrowing stack, and one very wide layer.
name: experiment-3.3.4
recipe: thesis
selection: test
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
features: {kind: text, vocabulary: infogain}
model:
  - {kind: dbn, hidden: 1024, rbm_hidden: [4096, 1024, 256], epochs: 1000, learning_rate: 5e-4}
  - {kind: dbn, hidden: 2048, rbm_hidden: [6144], epochs: 1000, learning_rate: 5e-4}
