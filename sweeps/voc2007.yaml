# RSM, DualRSM and DBN on PASCAL VOC 2007. `rsmdist fetch voc2007` downloads the data.
name: voc2007
data: {format: voc, path: ~/rsmdist-data/VOCdevkit/VOC2007}
features:
  kind: sift
  words: 2048
  contrast_threshold: 0.01  # 60% more keypoints than OpenCV's default
model:
  kind: [rsm, dual-rsm, dbn]
  hidden: [512, 1024]
  epochs: [8, 16, 32]
  learning_rate: [7e-4, 1.5e-3]
