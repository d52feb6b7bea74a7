# Selects data.normalize for each model of table5 (on Cora) and table6 (on PubMed). No test node is scored.
title: Scaling of noisy features
seeds: 1
metrics: [val/accuracy]
options: {test: false}
datasets:
  cora:
    label: Cora, 15% flips
    options: {data.noise: [{class_path: BinaryFlip, init_args: {rate: 0.15}}]}
  pubmed:
    label: PubMed, deviation 0.1
    options: {data.noise: [{class_path: Gaussian, init_args: {std: 0.1}}]}
models:
  Spectral CNN: {config: "{dataset}/spectral"}
  ChebNet: {config: "{dataset}/chebnet"}
  GCN: {config: "{dataset}/gcn"}
  GWNN: {config: "{dataset}/gwnn"}
  UFG:
    config: "{dataset}/ufg_s"
    options:
      model.network.hidden_channels: 16
      model.network.dropout: 0.3
      model.learning_rate: 0.005
      model.network.framelet.bank: Linear
      model.network.framelet.dilation: 1.1
  QUFG:
    config: "{dataset}/qufg"
    options:
      model.network.hidden_channels: 16
      model.network.dropout: 0.3
      model.learning_rate: 0.005
      model.network.framelet.bank.alpha: 0.1
      model.network.framelet.dilation: 1.1
conditions:
  raw: {options: {data.normalize: null}}
  row: {options: {data.normalize: row}}
  centered: {options: {data.normalize: centered}}
