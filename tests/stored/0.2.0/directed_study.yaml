options:
  data.edges: follows.csv
  data.nodes: examples/club/members.csv
  data.label_column: activity
  trainer.max_epochs: 10
trials: 2
test_seeds: 1
space:
  model.network.consistency: {low: 0.5, high: 2}
