# ESim (Shang et al. 2016).
# These meta-paths have the best validation score in the experiment `table7_paths`.
model:
  class_path: qufg_lightning.modules.NodeClassifier
  init_args:
    network:
      class_path: qufg_lightning.networks.ESim
      init_args:
        channels: 64
        num_instances: 4096
        negatives: 5
        path_weights: null
    learning_rate: 0.01
    weight_decay: 0.01
    monitor: val/macro_f1  # val/loss reaches its minimum before the embeddings are trained
    patience: null
data:
  class_path: qufg_lightning.datamodules.IMDBData
  init_args:
    meta_paths:
      - movie-director-movie
      - movie-actor-movie
    binary_paths: false
    normalize: null
trainer:
  max_epochs: 800
