# Each network with its own defaults and no tuning, on every node-classification dataset.
# The last four are read from tables/ in the working directory; docs/adaptive.md describes them.
title: Defaults
reference: AdaptiveQUFG
models:
  AdaptiveQUFG: {config: [], options: {model.network: AdaptiveQUFG}}
  MLP: {config: [], options: {model.network: MLP}}
  GCN: {config: [], options: {model.network: GCN}}
  Label propagation: {config: [], options: {model.network: LabelPropagation}}
datasets:
  digits: {options: {data: DigitsData}}
  cora: {options: {data: PlanetoidData, data.name: Cora}}
  citeseer: {options: {data: PlanetoidData, data.name: CiteSeer}}
  pubmed: {options: {data: PlanetoidData, data.name: PubMed}}
  metattack: {options: {data: MetattackData, data.rate: 0.25}}
  acm: {options: {data: ACMData, data.version: han}}
  acm_hgb: {options: {data: ACMData, data.version: hgb}}
  dblp: {options: {data: DBLPData}}
  imdb: {options: {data: IMDBData}}
  texas:
    options:
      data: PyGData
      data.dataset: {class_path: torch_geometric.datasets.WebKB, init_args: {name: texas}}
      data.directed: false
  cornell:
    options:
      data: PyGData
      data.dataset: {class_path: torch_geometric.datasets.WebKB, init_args: {name: cornell}}
      data.directed: false
  wisconsin:
    options:
      data: PyGData
      data.dataset: {class_path: torch_geometric.datasets.WebKB, init_args: {name: wisconsin}}
      data.directed: false
  chameleon: {options: {data: WikipediaData, data.name: chameleon}}
  squirrel: {options: {data: WikipediaData, data.name: squirrel}}
  # 80% of the nodes are in one class, so the monitored and reported metric is ROC AUC.
  minesweeper:
    options:
      data: PyGData
      data.dataset: {class_path: torch_geometric.datasets.HeterophilousGraphDataset, init_args: {name: minesweeper}}
      model.monitor: val/roc_auc
  cora_linqs:
    options:
      data: TableData
      data.edges: tables/cora_linqs/cora.cites
      data.nodes: tables/cora_linqs/cora.content
      data.label_column: -1
      data.directed: false
  twitch_PTBR:
    options:
      data: TableData
      data.edges: tables/twitch_PTBR/PTBR_edges.csv
      data.nodes: tables/twitch_PTBR/PTBR_target.csv
      data.features: tables/twitch_PTBR/PTBR.json
      data.id_column: new_id
      data.label_column: mature
  twitch_karateclub:
    options:
      data: TableData
      data.edges: tables/twitch_karateclub/edges.csv
      data.nodes: tables/twitch_karateclub/target.csv
      data.features: tables/twitch_karateclub/features.csv
  lastfm_asia:
    options:
      data: TableData
      data.edges: tables/lastfm_asia/edges.csv
      data.nodes: tables/lastfm_asia/target.csv
