# Tabdoor's trigger location study on LOAN: each feature alone, out of bounds.
# The file comes from Kaggle: pass it with --data PATH.
datasets: loan
models:
  - {name: tabnet, preset: paper, epochs: 75, batch_size: 16384, ghost_batch_size: 512}
  - {name: ft-transformer, preset: paper, epochs: 10}
  - {name: saint, preset: paper, epochs: 8, scoring: batch}
triggers:
  - {statistics: whole-table, importance: paper}
grid:
  rates: [0.00005, 0.0001, 0.0005, 0.001, 0.01]
  repeats: 3
