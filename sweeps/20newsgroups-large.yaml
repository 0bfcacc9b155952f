# The best accuracy on 20 Newsgroups, from a large vocabulary.
name: 20newsgroups-large
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
features: {kind: text, words: 60000}
model:
  - {kind: rsm, hidden: 512, epochs: [0, 5]}  # 0: without pre-training
  - {kind: svm, c: [0.3, 1, 3]}
finetune: {epochs: 10, input_dropout: 0.4, label_smoothing: 0.9, direct: 0}
