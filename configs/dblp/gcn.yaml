# GCN (Kipf and Welling 2017).
# These meta-paths have the best validation score in the experiment `table7_paths`.
model:
  class_path: qufg_lightning.modules.NodeClassifier
  init_args:
    network:
      class_path: qufg_lightning.networks.GCN
      init_args:
        hidden_channels: 64
        num_layers: 2
        activation: relu
        dropout: 0.5
        input_dropout: 0.5
    learning_rate: 0.005
    weight_decay: 0.001
    monitor: val/loss
    patience: 100
data:
  class_path: qufg_lightning.datamodules.DBLPData
  init_args:
    meta_paths:
      - author-paper-conference-paper-author
    binary_paths: false
    normalize: null
trainer:
  max_epochs: 200
