# Node mini-batches on PubMed's precomputed bands, with the best trial of `qufg tune pubmed_precomputed`.
model:
  class_path: qufg_lightning.modules.NodeClassifier
  init_args:
    network:
      class_path: qufg_lightning.networks.PrecomputedQUFG
      init_args:
        framelet:
          class_path: qufg_lightning.spectral.ChebyshevFramelet
          init_args:
            bank:
              class_path: qufg_lightning.spectral.Haar
            num_levels: 4
            dilation: 2.0
            degree: 3
            level_order: zoom
        mixing: weights
        detail_gain: 0.008517541014645386
        hidden_channels: 64
        num_layers: 2
        dropout: 0.06605789661604941
        input_dropout: 0.0
        self_loops: true
    learning_rate: 0.01429615697153744
    weight_decay: 0.0006359751259850215
    monitor: val/accuracy
    patience: 30
data:
  class_path: qufg_lightning.datamodules.PlanetoidData
  init_args:
    name: PubMed
    normalize: row
    batch_size: 32
trainer:
  max_epochs: 100
