# Section 4.3.1 of the paper: clean citation graphs, with additional baselines.
# The published scores are those of the paper's Table 4.
title: Table 4
reference: GCN
datasets: {cora: {label: Cora}, citeseer: {label: CiteSeer}, pubmed: {label: PubMed}}
models:
  Spectral CNN: {config: "{dataset}/spectral"}
  ChebNet: {config: "{dataset}/chebnet"}
  GCN: {config: "{dataset}/gcn", seeds: 10}
  GWNN: {config: "{dataset}/gwnn"}
  GAT: {config: "{dataset}/gat"}
  GraphSAGE: {config: "{dataset}/graphsage"}
  LanczosNet: {config: "{dataset}/lanczosnet"}
  UFG-S: {config: "{dataset}/ufg_s", seeds: 10}
  UFG-R: {config: "{dataset}/ufg_r", seeds: 10}
  QUFG-E: {config: "{dataset}/qufg", seeds: 10}
  QUFG tuned: {config: "{dataset}/qufg_tuned", seeds: 10}
  QUFG-S: {config: "{dataset}/qufg_sigmoid", seeds: 10}
  MLP: {config: "{dataset}/mlp"}
  Label propagation: {config: "{dataset}/label_propagation"}
  APPNP: {config: "{dataset}/appnp"}
  GPR-GNN: {config: "{dataset}/gprgnn"}
  GCNII: {config: "{dataset}/gcnii"}
  AirGNN: {config: "{dataset}/airgnn"}
published:
  Spectral CNN: {cora: 73.3, citeseer: 58.9, pubmed: 73.9}
  ChebNet: {cora: 81.2, citeseer: 69.8, pubmed: 74.4}
  GCN: {cora: 81.5, citeseer: 70.3, pubmed: 79.0}
  GWNN: {cora: 82.8, citeseer: 71.7, pubmed: 79.1}
  GAT: {cora: 83.0, citeseer: 72.5, pubmed: 79.0}
  GraphSAGE: {cora: 74.5, citeseer: 67.2, pubmed: 76.8}
  LanczosNet: {cora: 79.5, citeseer: 66.2, pubmed: 78.3}
  UFG-S: {cora: 83.0, citeseer: 71.0, pubmed: 79.4}
  UFG-R: {cora: 83.6, citeseer: 72.7, pubmed: 79.9}
  QUFG-E: {cora: 83.9, citeseer: 73.4, pubmed: 80.6}
  QUFG tuned: {cora: 83.9, citeseer: 73.4, pubmed: 80.6}
  QUFG-S: {cora: 83.3, citeseer: 71.3, pubmed: 80.1}
