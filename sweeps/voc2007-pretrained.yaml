# PASCAL VOC 2007 with a frozen encoder: visual words of its patches, and its pooled vector.
name: voc2007-pretrained
data: {format: voc, path: ~/rsmdist-data/VOCdevkit/VOC2007, folds: 1}
features: {kind: pretrained, encoder: facebook/dinov2-small, words: 2048, sample: 300000}
objective: map_area
model:
  - {kind: rsm, hidden: 512, epochs: [0, 4]}  # 0: without pre-training
  - {kind: svm, c: [0.3, 1], embedding_weight: [0.5, 1]}
  - {kind: svm, c: [0.3, 1], wings: [{source: embedding}]}  # the encoder alone
search: {blend: 3}
