# RSM -> RBM -> sigmoids.
name: table-3.19
recipe: thesis
selection: test
data: {format: voc, path: ~/rsmdist-data/VOCdevkit/VOC2007}
features:
  kind: sift
  words: [512, 1024, 2048, 4096]
  contrast_threshold: 0.014  # SIFT++'s 1,235 descriptors an image
model: {kind: dbn, hidden: words, rbm_hidden: [512], epochs: [100, 250, 400, 500, 750, 1000], learning_rate: 1e-4}
# The thesis names no rate here. Table 3.11 has 1e-4 for 512 words, and 1e-5 for more.
finetune: {learning_rate: [1e-5, 1e-4]}
