# Section 4.2.2 of the paper: noise in the F highest frequencies, with standard deviation nl, for both cutoffs.
# The exact transform with a small alpha measures the effect of a sharper stop band at the highest noise level.
title: Table 3
reference: Label propagation
x_label: Deviation
datasets: {cora: {label: Cora}}
models:
  QUFG partial:
    config: cora/qufg
    options:
      model.network.hidden_channels: 16
      model.network.dropout: 0.3
      model.learning_rate: 0.005
      model.network.framelet.bank.alpha: 0.5
      model.network.framelet.degree: 2
      model.network.cutoff: partial
  UFG partial:
    config: cora/ufg_s
    options:
      model.network.hidden_channels: 16
      model.network.dropout: 0.3
      model.learning_rate: 0.005
      model.network.framelet.bank: Linear
      model.network.framelet.degree: 2
      model.network.cutoff: partial
  QUFG full:
    config: cora/qufg
    options:
      model.network.hidden_channels: 16
      model.network.dropout: 0.3
      model.learning_rate: 0.005
      model.network.framelet.bank.alpha: 0.5
      model.network.framelet.degree: 2
      model.network.cutoff: full
  UFG full:
    config: cora/ufg_s
    options:
      model.network.hidden_channels: 16
      model.network.dropout: 0.3
      model.learning_rate: 0.005
      model.network.framelet.bank: Linear
      model.network.framelet.degree: 2
      model.network.cutoff: full
  Exact QUFG full:
    config: cora/qufg
    options:
      model.network.hidden_channels: 16
      model.network.dropout: 0.3
      model.learning_rate: 0.005
      model.network.framelet: ExactFramelet
      model.network.framelet.bank.alpha: 0.1
      model.network.cutoff: full
  Label propagation: {config: "{dataset}/label_propagation"}
conditions:
  F=100 nl=5:
    x: 5
    series: 100 frequencies
    noise: [{class_path: HighFrequency, init_args: {count: 100, std: 5}}]
    models: &fast [QUFG partial, UFG partial, QUFG full, UFG full, Label propagation]
  F=100 nl=10:
    x: 10
    series: 100 frequencies
    noise: [{class_path: HighFrequency, init_args: {count: 100, std: 10}}]
    models: *fast
  F=100 nl=20:
    x: 20
    series: 100 frequencies
    noise: [{class_path: HighFrequency, init_args: {count: 100, std: 20}}]
    models: *fast
  F=500 nl=5:
    x: 5
    series: 500 frequencies
    noise: [{class_path: HighFrequency, init_args: {count: 500, std: 5}}]
    models: *fast
  F=500 nl=10:
    x: 10
    series: 500 frequencies
    noise: [{class_path: HighFrequency, init_args: {count: 500, std: 10}}]
    models: *fast
  F=500 nl=20:
    x: 20
    series: 500 frequencies
    noise: [{class_path: HighFrequency, init_args: {count: 500, std: 20}}]
published:
  QUFG partial: {F=100 nl=5: 82.17, F=100 nl=10: 81.94, F=100 nl=20: 82.08, F=500 nl=5: 81.5, F=500 nl=10: 80.68, F=500 nl=20: 80.43}
  UFG partial: {F=100 nl=5: 73.28, F=100 nl=10: 66.58, F=100 nl=20: 52.71, F=500 nl=5: 32.13, F=500 nl=10: 28.45, F=500 nl=20: 26.81}
  QUFG full: {F=100 nl=5: 81.79, F=100 nl=10: 82.03, F=100 nl=20: 82.06, F=500 nl=5: 81.62, F=500 nl=10: 80.95, F=500 nl=20: 80.45}
  UFG full: {F=100 nl=5: 78.4, F=100 nl=10: 76.06, F=100 nl=20: 71.13, F=500 nl=5: 43.54, F=500 nl=10: 32.78, F=500 nl=20: 29.05}
