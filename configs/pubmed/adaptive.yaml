# AdaptiveQUFG. The same settings apply to every noise type and level.
model:
  class_path: qufg_lightning.modules.NodeClassifier
  init_args:
    network:
      class_path: qufg_lightning.networks.AdaptiveQUFG
      init_args:
        num_components: 128
        stop_band: true
        num_levels: 5
        learn_gains: true
        hidden_channels: 64
        input_dropout: 0.6
        num_steps: 10
        consistency: 1.0
        alignment: 1.0
        experts: [bands, raw, labels]
    learning_rate: 0.005
    weight_decay: 0.01
    monitor: val/loss
    patience: 100
data:
  class_path: qufg_lightning.datamodules.PlanetoidData
  init_args:
    name: PubMed
    normalize: null
trainer:
  max_epochs: 200
