# DualRSM on words and distance counts, without backpropagation.
name: table-3.22
recipe: thesis
selection: test
data: {format: voc, path: ~/rsmdist-data/VOCdevkit/VOC2007}
features:
  kind: sift
  words: 2048
  contrast_threshold: 0.014  # SIFT++'s 1,235 descriptors an image
model:
  - &dual {kind: dual-rsm, hidden: 2048, learning_rate: 1e-4,
           epochs: [100, 250, 400, 500, 750, 1000, 1250, 1500, 1750, 2000]}
  - {<<: *dual, hidden: 3072, learning_rate: [1e-4, 5e-5, 1e-5]}
finetune: {epochs: 0}
