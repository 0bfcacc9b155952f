# RSM -> softmax on the most frequent words.
name: table-3.3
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
  - {hidden: [256, 512, 1024, 2048], learning_rate: 1e-4, epochs: 1000}
  - {hidden: [256, 512, 1024, 2048], learning_rate: 5e-4, epochs: [1000, 2000]}
finetune: {output_epochs: [20, 50]}
