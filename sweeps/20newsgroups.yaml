# The recommended text sweep, on 2,000 words. `rsmdist fetch 20newsgroups` downloads the data.
name: 20newsgroups
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
features: {kind: text, words: 2000, vocabulary: infogain}
model:
  - {kind: rsm, hidden: [512, 1024], epochs: [0, 10, 20]}  # 0: without pre-training
  - {kind: svm, c: [0.1, 0.3, 1]}
  - {kind: kernel-svm}
finetune: {direct: 0}  # the networks alone
