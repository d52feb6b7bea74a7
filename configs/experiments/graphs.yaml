# Each of the ten seeds uses a different fold as the test set.
title: Graph classification, 10-fold accuracy
seeds: 10
metrics: [test/accuracy]
reference: QUFG
datasets:
  proteins: {label: PROTEINS}
  mutag: {label: MUTAG}
models:
  QUFG: {config: "{dataset}/qufg"}
  GCN: {config: "{dataset}/gcn"}
  GIN: {config: "{dataset}/gin"}
# Nested cross-validation: within each fold, every model selects its readout's scale on the validation set.
tuning:
  trials: 3
  sampler: RandomSampler
  pruner: null
  space: {model.network.scale: {choices: [total, mean, log]}}
