# Figure 4 of the paper: accuracy against the entropy bank's alpha. It reports maxima at 0.78, 0.6 and 0.3.
title: Figure 4
x_label: alpha
datasets: {cora: {label: Cora}, citeseer: {label: CiteSeer}, pubmed: {label: PubMed}}
models:
  QUFG-E: {config: "{dataset}/qufg"}
conditions:
  alpha=0.3: {x: 0.3, options: {model.network.framelet.bank.alpha: 0.3}}
  alpha=0.4: {x: 0.4, options: {model.network.framelet.bank.alpha: 0.4}}
  alpha=0.5: {x: 0.5, options: {model.network.framelet.bank.alpha: 0.5}}
  alpha=0.6: {x: 0.6, options: {model.network.framelet.bank.alpha: 0.6}}
  alpha=0.7: {x: 0.7, options: {model.network.framelet.bank.alpha: 0.7}}
  alpha=0.78: {x: 0.78, options: {model.network.framelet.bank.alpha: 0.78}}
  alpha=0.85: {x: 0.85, options: {model.network.framelet.bank.alpha: 0.85}}
  alpha=0.95: {x: 0.95, options: {model.network.framelet.bank.alpha: 0.95}}
published:
  QUFG-E: {cora: {alpha=0.78: 83.9}, citeseer: {alpha=0.6: 73.4}, pubmed: {alpha=0.3: 80.6}}
