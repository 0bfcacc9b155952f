# Embeddings in two and three hidden units. `rsmdist report` draws the winner's.
name: experiment-3.5.6
recipe: thesis
selection: test
data: {format: voc, path: ~/rsmdist-data/VOCdevkit/VOC2007}
objective: retrieval_map
features:
  kind: sift
  words: 2048
  contrast_threshold: 0.014  # SIFT++'s 1,235 descriptors an image
model: {hidden: [2, 3], epochs: [5, 20, 100], learning_rate: 1e-5}
