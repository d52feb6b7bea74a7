# The paper's Table 7. Its DBLP and IMDB are HAN's files, which are no longer available; these are MAGNN's.
# On DBLP, GAT and HAN build graphs of 5 and 12 million edges, and a seed takes 10 to 20 minutes on one core.
title: Node classification on heterogeneous graphs
seeds: 10
metrics: [test/knn_macro_f1, test/knn_micro_f1, test/macro_f1, test/micro_f1]
reference: HAN
datasets:
  dblp: {label: DBLP}
  acm: {label: ACM}
  imdb: {label: IMDB}
models:
  DeepWalk: {config: "{dataset}/deepwalk", seeds: 3}
  ESim: {config: "{dataset}/esim", seeds: 3}
  metapath2vec: {config: "{dataset}/metapath2vec", seeds: 3}
  HERec: {config: "{dataset}/herec", seeds: 3}
  GCN: {config: "{dataset}/gcn", seeds: 3}
  GAT: {config: "{dataset}/gat", seeds: 3}
  HAN: {config: "{dataset}/han", seeds: 3}
  QUFG as the paper describes it: {config: "{dataset}/qufg_plain", seeds: 3}
  UFG: {config: "{dataset}/ufg"}
  QUFG: {config: "{dataset}/qufg"}
published:
  DeepWalk:
    dblp: {test/knn_macro_f1: 77.43, test/knn_micro_f1: 79.37}
    acm: {test/knn_macro_f1: 77.25, test/knn_micro_f1: 76.92}
    imdb: {test/knn_macro_f1: 40.72, test/knn_micro_f1: 46.38}
  ESim:
    dblp: {test/knn_macro_f1: 91.64, test/knn_micro_f1: 92.73}
    acm: {test/knn_macro_f1: 77.32, test/knn_micro_f1: 76.89}
    imdb: {test/knn_macro_f1: 32.10, test/knn_micro_f1: 35.28}
  metapath2vec:
    dblp: {test/knn_macro_f1: 90.16, test/knn_micro_f1: 91.53}
    acm: {test/knn_macro_f1: 65.09, test/knn_micro_f1: 65.00}
    imdb: {test/knn_macro_f1: 41.16, test/knn_micro_f1: 45.65}
  HERec:
    dblp: {test/knn_macro_f1: 91.68, test/knn_micro_f1: 92.69}
    acm: {test/knn_macro_f1: 66.17, test/knn_micro_f1: 66.03}
    imdb: {test/knn_macro_f1: 41.65, test/knn_micro_f1: 45.81}
  GCN:
    dblp: {test/knn_macro_f1: 90.79, test/knn_micro_f1: 91.71}
    acm: {test/knn_macro_f1: 86.81, test/knn_micro_f1: 86.77}
    imdb: {test/knn_macro_f1: 45.73, test/knn_micro_f1: 49.78}
  GAT:
    dblp: {test/knn_macro_f1: 90.97, test/knn_micro_f1: 91.96}
    acm: {test/knn_macro_f1: 86.23, test/knn_micro_f1: 86.01}
    imdb: {test/knn_macro_f1: 49.44, test/knn_micro_f1: 55.28}
  HAN:
    dblp: {test/knn_macro_f1: 92.24, test/knn_micro_f1: 93.11}
    acm: {test/knn_macro_f1: 89.40, test/knn_micro_f1: 89.22}
    imdb: {test/knn_macro_f1: 50.00, test/knn_micro_f1: 55.73}
  UFG:
    dblp: {test/knn_macro_f1: 90.55, test/knn_micro_f1: 91.78}
    acm: {test/knn_macro_f1: 91.45, test/knn_micro_f1: 91.42}
    imdb: {test/knn_macro_f1: 54.96, test/knn_micro_f1: 56.75}
  QUFG:
    dblp: {test/knn_macro_f1: 91.67, test/knn_micro_f1: 92.76}
    acm: {test/knn_macro_f1: 92.72, test/knn_micro_f1: 92.70}
    imdb: {test/knn_macro_f1: 55.69, test/knn_micro_f1: 58.56}
