# Node mini-batches on a generated graph. It needs no download; --data.size and --data.edges scale it.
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
            num_levels: 3
            dilation: 2.0
            degree: 3
            level_order: zoom
        mixing: weights
        detail_gain: 0.1
        hidden_channels: 64
        num_layers: 2
        dropout: 0.2
        input_dropout: 0.0
        self_loops: true
    learning_rate: 0.01
    weight_decay: 0.0
    monitor: val/accuracy
    patience: 5
data:
  class_path: qufg_lightning.datamodules.GeneratedData
  init_args:
    batch_size: 1024
trainer:
  max_epochs: 20
