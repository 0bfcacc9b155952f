# PASCAL VOC 2007 with a frozen encoder: visual words of its patches, and its pooled vector.
name: voc2007-pretrained
data: {format: voc, path: ~/rsmdist-data/VOCdevkit/VOC2007, folds: 1}
features: {kind: pretrained, encoder: facebook/dinov2-small, side: 336, words: 2048, sample: 300000}
objective: map_area
model:
  - {kind: rsm, hidden: 256, epochs: [0, 7]}  # 0: without pre-training
  - {kind: svm}
  - {kind: svm, wings: [{source: embedding}]}  # the encoder alone
