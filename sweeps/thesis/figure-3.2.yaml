# Retrieval by the number of epochs.
name: figure-3.2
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
  vocabulary: [frequency, infogain]
  stop_list: [ax, subject, lines, organization, writes, article]
model: {hidden: 50, batch_size: 100, learning_rate: 1e-3, epochs: [100, 250, 500, 750, 1000, 1250]}
