# The effect of the polynomial's degree on the paper's model. The exact transform uses no polynomial approximation.
title: Degree
metrics: [test/accuracy, frame_error]
reference: MLP
x_label: Degree of each function
datasets: {cora: {label: Cora}}
models:
  QUFG-E: cora/qufg
  QUFG-S: cora/qufg_sigmoid
  UFG-R: cora/ufg_r
  Exact QUFG-E: {config: cora/qufg, options: {model.network.framelet: ExactFramelet}}
  Exact UFG-R: {config: cora/ufg_r, options: {model.network.framelet: ExactFramelet}}
  MLP: cora/mlp
conditions:
  "1": {x: 1, options: {model.network.framelet.degree: 1}, models: &polynomial [QUFG-E, QUFG-S, UFG-R]}
  "2": {x: 2, options: {model.network.framelet.degree: 2}, models: *polynomial}
  "3": {x: 3, options: {model.network.framelet.degree: 3}, models: *polynomial}
  "4": {x: 4, options: {model.network.framelet.degree: 4}, models: *polynomial}
  "8": {x: 8, options: {model.network.framelet.degree: 8}, models: *polynomial}
  "16": {x: 16, options: {model.network.framelet.degree: 16}, models: *polynomial}
  no polynomial: {models: [Exact QUFG-E, Exact UFG-R, MLP]}
