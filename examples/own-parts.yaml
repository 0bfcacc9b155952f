# rsmdist run examples/own-parts.yaml
name: own-parts
data: {format: demo}
features: {kind: "parts:orb", words: 64}
model:
  - kind: parts:forest
    params: {n_estimators: [30, 100], max_depth: null}
  - {kind: rsm, hidden: 64}
objective: parts:balanced_accuracy
