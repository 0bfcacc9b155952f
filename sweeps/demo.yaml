# The whole pipeline in miniature, on photographs that scikit-image ships.
name: demo
data: {format: demo, folds: 1}  # one validation part, to be quick
features: {kind: sift, words: 128, contrast_threshold: 0.01}
model:
  kind: [rsm, dual-rsm, dbn]
  hidden: [64, 128]
  epochs: [20, 60]
