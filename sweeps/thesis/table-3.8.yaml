# Deeper stacks on the most frequent words.
name: table-3.8
recipe: thesis
selection: test
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
features:
  kind: text
  stop_list: [ax, subject, lines, organization, writes, article]
model:
  kind: dbn
  hidden: [256, 512, 1024, 2048]
  epochs: 2000
  learning_rate: 5e-4
  rbm_hidden: [[1024, 1024], [1024, 1024, 1024], [1024, 1024, 1024, 1024]]
