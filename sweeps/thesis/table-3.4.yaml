# RSM -> softmax on the words of highest information gain.
name: table-3.4
recipe: thesis
selection: test
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
features: {kind: text, vocabulary: infogain}
model:
  - {hidden: [256, 512, 1024, 2048], learning_rate: 1e-4, epochs: 500}
  - {hidden: [256, 512, 1024, 2048], learning_rate: 5e-4, epochs: [500, 1000]}
finetune: {output_epochs: [20, 50]}
