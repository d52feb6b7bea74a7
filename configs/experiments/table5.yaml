# Section 4.3.2 of the paper: flipped features. UFG and QUFG have the settings of Table 2, whose scores recur here.
# Each model has the data.normalize with the best validation score in the experiment `scaling`. The paper gives no
# settings for GCN, so a second GCN row uses QUFG's training settings.
title: Table 5
reference: Label propagation
x_label: Flipped entries, %
datasets: {cora: {label: Cora}, citeseer: {label: CiteSeer}}
models:
  Spectral CNN: {config: "{dataset}/spectral", options: {data.normalize: centered}}
  ChebNet: {config: "{dataset}/chebnet", options: {data.normalize: centered}}
  GCN: {config: "{dataset}/gcn", options: {data.normalize: centered}}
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
  5%: {x: 5, noise: [{class_path: BinaryFlip, init_args: {rate: 0.05}}]}
  15%: {x: 15, noise: [{class_path: BinaryFlip, init_args: {rate: 0.15}}]}
  25%: {x: 25, noise: [{class_path: BinaryFlip, init_args: {rate: 0.25}}]}
  50%: {x: 50, noise: [{class_path: BinaryFlip, init_args: {rate: 0.5}}]}
published:
  Spectral CNN:
    cora: {5%: 26.03, 15%: 19.53, 25%: 15.23, 50%: 19.12}
    citeseer: {5%: 18.99, 15%: 17.58, 25%: 17.97, 50%: 20.34}
  ChebNet:
    cora: {5%: 30.57, 15%: 30.92, 25%: 21.51, 50%: 18.07}
    citeseer: {5%: 19.4, 15%: 17.29, 25%: 18.22, 50%: 17.2}
  GCN:
    cora: {5%: 76.73, 15%: 67.78, 25%: 60.97, 50%: 54.46}
    citeseer: {5%: 62.58, 15%: 47.3, 25%: 39.42, 50%: 31.88}
  GWNN:
    cora: {5%: 43.46, 15%: 30.24, 25%: 23.57, 50%: 20.06}
    citeseer: {5%: 49.43, 15%: 21.13, 25%: 21.28, 50%: 15.82}
  UFG:
    cora: {5%: 75.61, 15%: 70.56, 25%: 66.85, 50%: 60.58}
    citeseer: {5%: 61.64, 15%: 40.8, 25%: 25.97, 50%: 23.5}
  QUFG:
    cora: {5%: 79.1, 15%: 71.62, 25%: 68.2, 50%: 62.66}
    citeseer: {5%: 60.86, 15%: 47.38, 25%: 44.9, 50%: 42.44}
