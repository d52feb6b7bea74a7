# Label propagation (Zhou et al. 2004): a baseline that ignores the features and has no parameters.
model:
  class_path: qufg_lightning.modules.NodeClassifier
  init_args:
    network:
      class_path: qufg_lightning.networks.LabelPropagation
      init_args:
        num_steps: 50
        alpha: 0.9
    monitor: val/accuracy
data:
  class_path: qufg_lightning.datamodules.PlanetoidData
  init_args:
    name: CiteSeer
    normalize: null
trainer:
  max_epochs: 1
