# Each single-wing kind, trained and untrained, under the same output layer, and the baselines.
name: 20newsgroups-family
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
features: {kind: text, words: 2000, vocabulary: infogain}
model:
  - kind: [rsm, gaussian-rsm, constrained-poisson, rate-adapting-poisson, up-lsi]
    hidden: 128
    epochs: [0, 15]
  - {kind: [dbn, autoencoder], hidden: 128, rbm_hidden: [64], epochs: 0, rbm_epochs: 0}
  - {kind: [dbn, autoencoder], hidden: 128, rbm_hidden: [64], epochs: 15}
  - {kind: [logistic, svm, kernel-svm]}
  - {kind: [mlp, lda], hidden: 50, epochs: 10}
finetune: {epochs: 0}
