# QUFG with the paper's alpha, width, learning rate and epochs for Cora; the rest follows its authors' code.
model:
  class_path: qufg_lightning.modules.NodeClassifier
  init_args:
    network:
      class_path: qufg_lightning.networks.QUFG
      init_args:
        hidden_channels: 32
        num_layers: 2
        framelet:
          class_path: qufg_lightning.spectral.ChebyshevFramelet
          init_args:
            bank:
              class_path: qufg_lightning.spectral.Entropy
              init_args:
                alpha: 0.78
            num_levels: 2
            dilation: 2.5
            degree: 1
            level_order: qufg
        gains: node
        shrinkage: soft
        sigma: 1.0
        cutoff: null
        activation: null
        dropout: 0.3
        input_dropout: 0.0
    learning_rate: 0.01
    weight_decay: 0.01
    monitor: val/accuracy
    patience: 100
data:
  class_path: qufg_lightning.datamodules.PlanetoidData
  init_args:
    name: Cora
    normalize: null
trainer:
  max_epochs: 200
