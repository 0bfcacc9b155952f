# RSM -> RBM -> softmax by the RBM's epochs.
name: table-3.5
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
  - &small {kind: dbn, hidden: 256, rbm_hidden: [256], epochs: 2000, learning_rate: 5e-4,
            rbm_epochs: [50, 100, 150, 200, 250, 300]}
  - {<<: *small, hidden: 2048, rbm_hidden: [2048]}
