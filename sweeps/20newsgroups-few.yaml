# Ten labels for each class, validation included. The other training posts have none.
name: 20newsgroups-few
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
  labelled: 10
  folds: 1
features: {kind: text, words: 20000}
model:
  - {kind: rsm, hidden: 256, epochs: [0, 12]}  # 0: without pre-training
  - {kind: svm, c: [0.3, 1, 3]}
finetune: {rounds: [0, 3], direct: 0}  # rounds of self-training
