# RSM, DualRSM and DBN on PASCAL VOC 2007. `rsmdist fetch voc2007` downloads the data.
name: voc2007
data: {format: voc, path: ~/rsmdist-data/VOCdevkit/VOC2007, folds: 1}
features:
  kind: sift
  words: 2048
  contrast_threshold: 0.01  # 60% more keypoints than OpenCV's default
model:
  - kind: [rsm, dual-rsm, dbn]
    hidden: [256, 512]
    epochs: [10, 20]
    learning_rate: [1e-3, 2e-3]
  - {kind: rsm, cells: 3x1, hidden: 512, epochs: [0, 10, 20]}  # a wing for each of three bands
  - {kind: kernel-svm, cells: 3x1, gamma: 2, c: 2}
