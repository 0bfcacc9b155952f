# The thesis' claims about documents, under selection on validation.
name: 20newsgroups-claims
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
features: {kind: text, words: 2000, vocabulary: [frequency, infogain]}
model:
  - {kind: [rsm, dbn], hidden: 512, epochs: [0, 10, 40]}
  - {kind: mlp}
finetune: {direct: 0}  # the networks alone
