# The thesis' claims about images, under selection on validation and on the thesis' kind of counts.
name: voc2007-claims
data: {format: voc, path: ~/rsmdist-data/VOCdevkit/VOC2007, folds: 1}
features: {kind: sift, words: 2048, root: false, nearest: 1, contrast_threshold: 0.014}
model:
  - {kind: [rsm, dual-rsm, dbn], hidden: 512, epochs: [0, 15, 45]}
  - {kind: [mlp, svm]}
  - {hidden: 512, epochs: [15, 45], features: {contrast_threshold: 0.04}}  # fewer descriptors
  - {hidden: 512, epochs: [15, 45], features: {contrast_threshold: 0.04, kind: pca-sift}}
