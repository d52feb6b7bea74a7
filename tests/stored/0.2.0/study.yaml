base: digits/qufg
options:
  data: TableData
  data.edges: examples/club/friendships.csv
  data.nodes: examples/club/members.csv
  data.label_column: activity
  trainer.max_epochs: 15
trials: 4
test_seeds: 2
space:
  model.learning_rate:
    low: 0.001
    high: 0.05
    log: true
  model.network.cutoff:
    choices:
    - null
    - full
