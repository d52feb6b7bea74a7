# UFG with soft shrinkage (Zheng et al. 2021). Sigma, learning rate and weight decay were chosen on validation nodes.
model:
  class_path: qufg_lightning.modules.NodeClassifier
  init_args:
    network:
      class_path: qufg_lightning.networks.UFG
      init_args:
        hidden_channels: 16
        num_layers: 2
        framelet:
          class_path: qufg_lightning.spectral.ChebyshevFramelet
          init_args:
            bank:
              class_path: qufg_lightning.spectral.Haar
            num_levels: 2
            dilation: 2.5
            degree: 1
            level_order: ufg
        gains: node
        shrinkage: soft
        sigma: 0.3
        cutoff: null
        activation: null
        dropout: 0.7
        input_dropout: 0.0
    learning_rate: 0.01
    weight_decay: 0.005
    monitor: val/accuracy
    patience: 100
data:
  class_path: qufg_lightning.datamodules.PlanetoidData
  init_args:
    name: PubMed
    normalize: null
trainer:
  max_epochs: 200
