# Retrieval by four models that differ only in their seed.
name: figure-3.3
recipe: thesis
selection: test
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
objective: retrieval_map
features:
  kind: text
  stop_list: [ax, subject, lines, organization, writes, article]
model: {hidden: 50, batch_size: 100, learning_rate: 1e-3, epochs: 1000}
seed: [0, 1, 2, 3]
