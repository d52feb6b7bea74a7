# The paper's section 4.4 as specified: HAN with one QUFG layer instead of its attention over neighbours.
model:
  class_path: qufg_lightning.modules.NodeClassifier
  init_args:
    network:
      class_path: qufg_lightning.networks.MetaPathQUFG
      init_args:
        hidden_channels: 64
        num_layers: 1
        framelet:
          class_path: qufg_lightning.spectral.ChebyshevFramelet
          init_args:
            bank:
              class_path: qufg_lightning.spectral.Entropy
              init_args:
                alpha: 0.5
            num_levels: 2
            dilation: 1.5
            degree: 1
            level_order: qufg
        gains: node
        shrinkage: soft
        sigma: 1.0
        cutoff: null
        activation: elu
        dropout: 0.6
        input_dropout: 0.6
        own_features: false
        scale_views: false
        fusion: attention
        attention_channels: 128
        lambda_max: 2.0
    learning_rate: 0.005
    weight_decay: 0.001
    monitor: val/loss
    patience: 100
data:
  class_path: qufg_lightning.datamodules.DBLPData
  init_args:
    meta_paths:
      - author-paper-author
      - author-paper-conference-paper-author
      - author-paper-term-paper-author
    binary_paths: false
    normalize: null
trainer:
  max_epochs: 200
