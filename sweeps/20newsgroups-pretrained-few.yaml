# Ten labels for each class, validation included, and a frozen sentence encoder beside the words.
name: 20newsgroups-pretrained-few
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
  labelled: 10
  folds: 1
features: {kind: text, words: 20000, encoder: sentence-transformers/all-MiniLM-L6-v2}
model:
  - {kind: rsm, hidden: 256, epochs: 12, embedding_weight: [0.5, 0.8]}  # with self-training
  - {kind: svm, embedding_weight: 1}
  - {kind: svm, wings: [{source: embedding}]}  # the encoder alone
search: {blend: 2}
