# The best scores on PASCAL VOC 2007: dense SIFT in three bands, and a wing of colour words.
name: voc2007-dense
data: {format: voc, path: ~/rsmdist-data/VOCdevkit/VOC2007, folds: 1}
features: {kind: dense-sift, words: 4096, colour: true, mirror: true}
model:
  - {kind: rsm, cells: 3x1, hidden: 512, epochs: [0, 4]}  # 0: without pre-training
  - {kind: rsm, wings: [{source: words}], hidden: 512, epochs: 4}  # one wing, to compare
  - {kind: kernel-svm, cells: 3x1, c: 4}
finetune: {learning_rate: [2e-3, 4e-3]}
