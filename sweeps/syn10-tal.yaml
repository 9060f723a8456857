# Trojan Attention Loss on tables: the threshold of an informative feature, under each training.
datasets: {name: syn10, sample: 20000}
models:
  epochs: 8
  concentration: true
  vary:
    name: [ft-transformer, saint]
    training: [plain, reweighted, tal-only, tal]
triggers: {features: [f6]}
search: {max_runs: 9}
