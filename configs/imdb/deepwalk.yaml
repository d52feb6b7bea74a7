# DeepWalk (Perozzi et al. 2014) over all types of nodes, with at least 40 walks per node.
model:
  class_path: qufg_lightning.modules.NodeClassifier
  init_args:
    network:
      class_path: qufg_lightning.networks.DeepWalk
      init_args:
        channels: 64
        num_walks: 512
        walk_length: 100
        window: 5
        negatives: 5
    learning_rate: 0.01
    weight_decay: 0.01
    monitor: val/macro_f1  # val/loss reaches its minimum before the embeddings are trained
    patience: null
data:
  class_path: qufg_lightning.datamodules.IMDBData
  init_args:
    meta_paths:
      - movie-actor-movie
      - movie-director-movie
    binary_paths: false
    normalize: null
trainer:
  max_epochs: 1000
