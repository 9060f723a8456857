# Which trigger of up to two of these features takes the fewest rows?
datasets: {name: syn10, sample: 20000}
models: {name: mlp, epochs: 12}
triggers:
  - attack: weakest
    allowed: {f1: {min: -6, max: 6}, f3: any, f6: {max: 4}, f7: any}
    max_size: 2
    trials: 20
