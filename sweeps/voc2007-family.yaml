# Each kind with a second wing, trained and untrained, under the same output layer.
name: voc2007-family
data: {format: voc, path: ~/rsmdist-data/VOCdevkit/VOC2007, folds: 1}
features: {kind: sift, words: 2048, contrast_threshold: 0.01}
model:
  - {kind: dual-rsm, hidden: 256, epochs: [0, 15]}
  - kind: harmonium
    wings: [{source: words}, {source: distances, units: poisson}]
    hidden: 256
    epochs: [0, 15]
finetune: {epochs: 0}
