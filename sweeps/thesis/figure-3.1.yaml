# The learning rate's effect on the training curve and on retrieval.
name: figure-3.1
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
model: {hidden: 50, batch_size: 100, epochs: 500, learning_rate: [1e-4, 5e-4, 1e-3, 5e-3]}
