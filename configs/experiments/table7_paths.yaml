# Selects the meta-paths of each baseline of table7 by validation score. No test node is scored.
title: The baselines on each meta-path
seeds: 1
metrics: [val/macro_f1, val/knn_macro_f1]
options: {test: false}
datasets:
  dblp: {label: DBLP}
  acm: {label: ACM}
  imdb: {label: IMDB}
models:
  GCN: {config: "{dataset}/gcn", options: {data.binary_paths: true}}
  GCN on path counts: {config: "{dataset}/gcn", options: {data.binary_paths: false}, datasets: [dblp, imdb]}
  GAT: {config: "{dataset}/gat", datasets: [acm, imdb]}
  GAT for 50 epochs: {config: "{dataset}/gat", options: {trainer.max_epochs: 50}, datasets: [dblp]}
  metapath2vec: {config: "{dataset}/metapath2vec"}
  HERec: {config: "{dataset}/herec"}
  ESim: {config: "{dataset}/esim"}
conditions:
  APA: {datasets: [dblp], options: {data.meta_paths: [author-paper-author]}}
  APCPA: {datasets: [dblp], options: {data.meta_paths: [author-paper-conference-paper-author]}}
  APTPA: {datasets: [dblp], options: {data.meta_paths: [author-paper-term-paper-author]}}
  All three:
    datasets: [dblp]
    models: [GCN on path counts, metapath2vec, HERec, ESim]
    options: {data.meta_paths: [author-paper-author, author-paper-conference-paper-author, author-paper-term-paper-author]}
  PAP: {datasets: [acm], options: {data.meta_paths: [paper-shares_author-paper]}}
  PSP: {datasets: [acm], options: {data.meta_paths: [paper-subject-paper]}}
  MAM: {datasets: [imdb], options: {data.meta_paths: [movie-actor-movie]}}
  MDM: {datasets: [imdb], options: {data.meta_paths: [movie-director-movie]}}
  PAP and PSP: {datasets: [acm], options: {data.meta_paths: null}}
  MAM and MDM: {datasets: [imdb], options: {data.meta_paths: null}}
