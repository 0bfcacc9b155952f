# The RSM's perplexity beside LDA's and the unigram model's, on the same counts.
name: 20newsgroups-perplexity
data:
  format: folders
  path: ~/rsmdist-data/20news-bydate
  train: 20news-bydate-train
  test: 20news-bydate-test
features: {kind: text, words: 2000}
objective: perplexity
model:
  - {kind: rsm, hidden: 50, epochs: [15, 40, 100]}
  - {kind: lda, hidden: 50, epochs: 30}
