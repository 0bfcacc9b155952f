# 20 Newsgroups with a frozen sentence encoder beside the words.
name: 20newsgroups-pretrained
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
  folds: 1
features: {kind: text, words: 60000, encoder: sentence-transformers/all-MiniLM-L6-v2}
model:
  - {kind: rsm, hidden: 256, epochs: [0, 5]}  # 0: without pre-training
  - {kind: svm, c: [0.3, 1], embedding_weight: [0.5, 1]}
  - {kind: svm, c: [0.3, 1], wings: [{source: embedding}]}  # the encoder alone
search: {blend: 3}
