# GAT (Velickovic et al. 2018).
# These meta-paths have the best validation score in the experiment `table7_paths`.
model:
  class_path: qufg_lightning.modules.NodeClassifier
  init_args:
    network:
      class_path: qufg_lightning.networks.GAT
      init_args:
        hidden_channels: 8
        heads: 8
        output_heads: 1
        dropout: 0.6
    learning_rate: 0.005
    weight_decay: 0.001
    monitor: val/loss
    patience: 100
data:
  class_path: qufg_lightning.datamodules.DBLPData
  init_args:
    meta_paths:
      - author-paper-conference-paper-author
    binary_paths: true
    normalize: null
trainer:
  max_epochs: 200
