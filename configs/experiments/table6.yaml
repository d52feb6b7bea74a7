# Section 4.3.2 of the paper: Gaussian noise on PubMed. The authors' code shifts the noisy features so that the
# minimum is 0, and does not normalise them. Without the shift, each model has the data.normalize with the best
# validation score in the experiment `scaling`.
title: Table 6
reference: Label propagation
x_label: Deviation
datasets: {pubmed: {label: PubMed}}
models:
  Spectral CNN: {config: "{dataset}/spectral", options: {data.normalize: null}}
  ChebNet: {config: "{dataset}/chebnet", options: {data.normalize: null}}
  GCN: {config: "{dataset}/gcn", options: {data.normalize: null}}
  GCN trained as QUFG:
    config: "{dataset}/gcn"
    options:
      model.network.input_dropout: 0.0
      model.network.dropout: 0.3
      model.learning_rate: 0.005
      model.weight_decay: 0.01
      data.normalize: null
  GWNN: {config: "{dataset}/gwnn", options: {data.normalize: centered}}
  UFG:
    config: "{dataset}/ufg_s"
    options:
      model.network.hidden_channels: 16
      model.network.dropout: 0.3
      model.learning_rate: 0.005
      model.network.framelet.bank: Linear
      data.normalize: centered
      model.network.framelet.dilation: 1.1
  QUFG:
    config: "{dataset}/qufg"
    options:
      model.network.hidden_channels: 16
      model.network.dropout: 0.3
      model.learning_rate: 0.005
      model.network.framelet.bank.alpha: 0.1
      model.network.framelet.dilation: 1.1
  Label propagation: {config: "{dataset}/label_propagation"}
conditions:
  0.05 shifted:
    x: 0.05
    series: shifted
    noise: [{class_path: Gaussian, init_args: {std: 0.05, shift: true}}]
    options: {data.normalize: null}
  0.1 shifted:
    x: 0.1
    series: shifted
    noise: [{class_path: Gaussian, init_args: {std: 0.1, shift: true}}]
    options: {data.normalize: null}
  0.2 shifted:
    x: 0.2
    series: shifted
    noise: [{class_path: Gaussian, init_args: {std: 0.2, shift: true}}]
    options: {data.normalize: null}
  "0.05": {x: 0.05, series: not shifted, noise: [{class_path: Gaussian, init_args: {std: 0.05}}]}
  "0.1": {x: 0.1, series: not shifted, noise: [{class_path: Gaussian, init_args: {std: 0.1}}]}
  "0.2": {x: 0.2, series: not shifted, noise: [{class_path: Gaussian, init_args: {std: 0.2}}]}
published:
  Spectral CNN: {0.05 shifted: 37.36, 0.1 shifted: 36.68, 0.2 shifted: 36.45}
  ChebNet: {0.05 shifted: 37.59, 0.1 shifted: 35.69, 0.2 shifted: 36.82}
  GCN: {0.05 shifted: 44.13, 0.1 shifted: 42.59, 0.2 shifted: 41.11}
  GWNN: {0.05 shifted: 20.87, 0.1 shifted: 19.63, 0.2 shifted: 19.59}
  UFG: {0.05 shifted: 43.3, 0.1 shifted: 42.9, 0.2 shifted: 41.35}
  QUFG: {0.05 shifted: 43.61, 0.1 shifted: 43.83, 0.2 shifted: 41.47}
