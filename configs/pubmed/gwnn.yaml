# GWNN (Xu et al. 2019) as in its released code, without its threshold of 1e-7, which only increases the run time.
model:
  class_path: qufg_lightning.modules.NodeClassifier
  init_args:
    network:
      class_path: qufg_lightning.networks.GWNN
      init_args:
        hidden_channels: 16
        num_layers: 2
        scale: 0.5
        threshold: null
        synthesis: released
        dropout: 0.5
    learning_rate: 0.01
    weight_decay: 0.0005
    monitor: val/accuracy
    patience: 100
data:
  class_path: qufg_lightning.datamodules.PlanetoidData
  init_args:
    name: PubMed
    normalize: row
trainer:
  max_epochs: 1000
