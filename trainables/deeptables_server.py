"""The half of deeptables_deepfm.py that runs beside DeepTables: one fit, then predictions.

Requests and answers are pickles of plain lists, on standard input and output.
"""

import os
import pickle
import sys

answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)  # whatever the libraries print goes to the log


def answer(value: object) -> None:
    pickle.dump(value, answers)
    answers.flush()


def main() -> None:
    import pandas as pd
    import tensorflow as tf
    from deeptables.models import deepnets, deeptable

    def frame(columns: list[list]) -> pd.DataFrame:
        return pd.DataFrame({f"column_{j}": cells for j, cells in enumerate(columns)})

    columns, classes, epochs, patience, seed, threads = pickle.load(sys.stdin.buffer)
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    tf.keras.utils.set_random_seed(seed)
    task = "multiclass" if max(classes) > 1 else "binary"
    config = deeptable.ModelConfig(nets=deepnets.DeepFM, task=task, earlystopping_patience=patience)
    model = deeptable.DeepTable(config)
    train = frame(columns)
    numbers = train.select_dtypes("number")
    mean, deviation = numbers.mean(), numbers.std().replace(0, 1)

    def standardised(x: pd.DataFrame) -> pd.DataFrame:
        """As in the paper. DeepTables itself feeds its linear term the raw numbers."""
        return x.assign(**((x[mean.index] - mean) / deviation))

    model.fit(standardised(train), pd.Series(classes), epochs=epochs, verbose=0)
    answer(None)
    while sys.stdin.buffer.peek():
        (columns,) = pickle.load(sys.stdin.buffer)
        answer(model.predict_proba(standardised(frame(columns)), batch_size=8192).tolist())


main()
