# A baseline that ignores the edges, with GCN's settings.
model:
  class_path: qufg_lightning.modules.NodeClassifier
  init_args:
    network:
      class_path: qufg_lightning.networks.MLP
      init_args:
        hidden_channels: 16
        num_layers: 2
        activation: relu
        dropout: 0.5
        input_dropout: 0.5
    learning_rate: 0.01
    weight_decay: 0.0005
    monitor: val/accuracy
    patience: 100
data:
  class_path: qufg_lightning.datamodules.PlanetoidData
  init_args:
    name: Cora
    normalize: row
trainer:
  max_epochs: 200
