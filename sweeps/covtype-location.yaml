# Tabdoor's trigger location study on CovType: each feature alone, out of bounds.
datasets: covtype
models:
  - {name: tabnet, preset: paper, epochs: 65}
  - {name: ft-transformer, preset: paper, epochs: 50}
  - {name: saint, preset: paper, epochs: 20, scoring: batch}
triggers:
  - {statistics: whole-table, importance: paper}
grid:
  rates: [0.0001, 0.0005]
  repeats: 3
