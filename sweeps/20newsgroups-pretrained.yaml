# 20 Newsgroups with a frozen sentence encoder beside the words.
name: 20newsgroups-pretrained
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
features: {kind: text, words: 60000, encoder: sentence-transformers/all-MiniLM-L6-v2}
model:
  - {kind: rsm, hidden: 128, epochs: [0, 3], finetune: {epochs: 8}}  # 0: without pre-training
  - {kind: svm}
  - {kind: svm, wings: [{source: embedding}]}  # the encoder alone
  # Naive Bayes makes other mistakes than those, which helps the blend.
  - {kind: naive-bayes, smoothing: 0.1, features: {words: 200000, stop_words: false, pairs: true}}
  - {kind: naive-bayes, features: {words: 200000, stop_words: false, stem: false, letters: 4}}
search: {blend: 5}
