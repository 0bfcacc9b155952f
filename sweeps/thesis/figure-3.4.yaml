# Retrieval on three dictionaries.
name: figure-3.4
recipe: thesis
selection: test
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
objective: retrieval_map
features: {kind: text}
model:
  - &small {hidden: 50, batch_size: 100, learning_rate: 1e-3, epochs: 2000, features: {words: 1998}}
  - <<: *small
    epochs: 1000
    features: {stop_list: [ax, subject, lines, organization, writes, article]}
  - <<: *small
    epochs: 500
    features: {vocabulary: infogain}
