# The threshold of each of CovType's ten numeric features, for the paper's TabNet. It wants a GPU.
datasets: covtype
models: {name: tabnet, preset: paper, epochs: 65}
