seed_everything: 0
test: true
trainer:
  accelerator: auto
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: null
  logger: null
  callbacks: null
  fast_dev_run: false
  max_epochs: 15
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 1
  enable_checkpointing: null
  enable_progress_bar: null
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: logs
  enable_autolog_hparams: true
  model_registry: null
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
                alpha: 0.5
                learnable: false
            num_levels: 2
            dilation: 2.5
            degree: 1
            level_order: qufg
            tolerance: 0.0001
        gains: band
        shrinkage: soft
        sigma: 1.0
        cutoff: full
        activation: null
        dropout: 0.3
        input_dropout: 0.0
        normalized: true
        lambda_max: bound
        self_loops: false
    knn: null
    learning_rate: 0.005079157689882668
    weight_decay: 0.0005
    monitor: val/accuracy
    patience: 100
data:
  class_path: qufg_lightning.datamodules.TableData
  init_args:
    edges: examples/club/friendships.csv
    nodes: examples/club/members.csv
    id_column: null
    label_column: activity
    features: null
    split_column: null
    feature_columns: null
    categorical_columns: null
    ignore_columns: null
    source_column: null
    target_column: null
    weight_column: null
    encoding: utf-8
    separator: null
    decimal: null
    header: null
    skip_rows: 0
    sheet: null
    missing_values: null
    split: null
    noise: null
    normalize: null
    repeat: 0
    target: null
    meta_paths: null
    binary_paths: false
    batch_size: null
