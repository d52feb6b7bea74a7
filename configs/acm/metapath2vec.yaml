# metapath2vec (Dong et al. 2017), with at least 40 walks per node.
# These meta-paths have the best validation score in the experiment `table7_paths`.
model:
  class_path: qufg_lightning.modules.NodeClassifier
  init_args:
    network:
      class_path: qufg_lightning.networks.Metapath2Vec
      init_args:
        channels: 64
        num_walks: 512
        walk_length: 100
        window: 5
        negatives: 5
    learning_rate: 0.01
    weight_decay: 0.01
    monitor: val/loss
    patience: null
data:
  class_path: qufg_lightning.datamodules.ACMData
  init_args:
    version: han
    meta_paths:
      - paper-shares_author-paper
      - paper-subject-paper
    binary_paths: false
    normalize: null
trainer:
  max_epochs: 400
