seeds: 2
reference: GCN
datasets:
  club:
    options:
      data: TableData
      data.edges: examples/club/friendships.csv
      data.nodes: examples/club/members.csv
      data.label_column: activity
      trainer.max_epochs: 15
models:
  GCN:
    config: cora/gcn
  QUFG:
    config: digits/qufg
conditions:
  clean:
    x: 0
  noisy:
    x: 1
    noise:
    - class_path: Gaussian
      init_args:
        std: 1.0
