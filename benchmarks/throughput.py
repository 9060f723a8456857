"""Training rows a second, in packs and with the stock libraries, and how near the hardware's limit.

    python benchmarks/throughput.py [--model NAME]... [--rows N] [--numbers N] [--categories N]

With a GPU it times the paper's models against the best of 1, 4 and 8 stock processes. Without one
it times the default models on one core. Times include validation and scoring the test rows.
"""

import argparse
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from threading import Barrier
from typing import Any

import numpy as np
import psutil
import torch
from stock import train_stock
from torch.utils.flop_counter import FlopCounterMode

from tabdoor_ray.data.column import Column
from tabdoor_ray.data.dataset import Dataset
from tabdoor_ray.data.overlay import Overlay
from tabdoor_ray.engine.cluster import WORKER_ENVIRONMENT
from tabdoor_ray.models import parse_model
from tabdoor_ray.models.model import Watcher, Worker
from tabdoor_ray.models.neural.arithmetic import Arithmetic
from tabdoor_ray.models.neural.model import NeuralModel
from tabdoor_ray.models.neural.trainer import Training, new_network

GPU = torch.cuda.is_available()
clock = time.perf_counter if GPU else time.process_time
LEVELS, PACKS = 12, 50
# A GPU is through a stock run's epochs too soon to time, so a pack gets this many times more.
PACK_EPOCHS = 10 if GPU else 1


@dataclass(frozen=True)
class Case:
    name: str
    settings: dict[str, Any]
    rows: int = 20_000
    numbers: int = 10
    categories: int = 0

    def model(self, times_epochs: int = 1) -> Any:
        epochs = {"epochs": self.settings["epochs"] * times_epochs} if self.neural else {}
        return parse_model({"name": self.name, **self.settings, **epochs})

    @property
    def neural(self) -> bool:
        return "epochs" in self.settings

    def overlays(self, count: int) -> list[Overlay]:
        """Return runs on a noisy synthetic table, each with 1% of the rows poisoned."""
        generator, n = np.random.default_rng(0), self.rows
        numbers = generator.standard_normal((n, self.numbers), dtype=np.float32)
        codes = generator.integers(LEVELS, size=(n, self.categories)).astype(np.float32)
        y = numbers[:, 0] * numbers[:, 1] + numbers[:, 2] > generator.normal(0, 0.3, n)
        columns = [Column(f"n{j}", "number") for j in range(self.numbers)]
        columns += [Column(f"c{j}", "category", (*range(LEVELS),)) for j in range(self.categories)]
        x, train, validation = np.hstack([numbers, codes]), int(0.64 * n), int(0.16 * n)
        dataset = Dataset(
            "noisy",
            (*columns,),
            x,
            y.astype(np.int16),
            "y",
            (0, 1),
            1,
            train,
            validation,
            np.arange(n),
        )
        drawn = (generator.choice(train, train // 100, replace=False) for _ in range(count))
        return [
            Overlay(dataset, seed, np.sort(rows), np.array([0]), np.full((len(rows), 1), 6.0))
            for seed, rows in enumerate(drawn)
        ]


PAPER = {"preset": "paper", "epochs": 2}
GPU_CASES = [
    Case("tabnet", PAPER, 200_000, 54),
    Case("tabnet", PAPER | {"batch_size": 16_384, "ghost_batch_size": 512}, 800_000, 28),
    Case("ft-transformer", PAPER, 100_000, 28),
    Case("saint", PAPER, 100_000, 28),
    Case("mlp", PAPER, 500_000, 28),
]
CPU_CASES = [
    Case("mlp", {"epochs": 20}),
    Case("deepfm", {"epochs": 20}),
    Case("tabnet", {"epochs": 4}),
    Case("ft-transformer", {"epochs": 2}),
    Case("saint", {"epochs": 2}),
    Case("xgboost", {}),
]


class Printer(Watcher):
    def note(self, line: str) -> None:
        print(line, flush=True)


WORKER = Worker(gpu=GPU, sweep_runs=10**6, watcher=Printer())


def stock_seconds(case: Case, together: Barrier) -> float:
    train_stock(case.model(), replace(case, rows=200).overlays(1)[0], GPU)  # loads the libraries
    (overlay,) = case.overlays(1)
    together.wait()
    start = clock()
    train_stock(case.model(), overlay, GPU).predict(overlay.dataset.x[overlay.dataset.test])
    return clock() - start


def packed_seconds(case: Case) -> tuple[int, float, float]:
    """Return the pack size, the seconds spent once on its fast paths, and the seconds a run."""
    model = case.model(PACK_EPOCHS)
    overlays = case.overlays(model.pack_size(case.overlays(1)[0].dataset, GPU))
    dataset, start = overlays[0].dataset, clock()
    if case.neural:
        Training(model, overlays, WORKER)
    ready = clock()
    for classifier in model.train(overlays, WORKER):
        classifier.predict(dataset.x[dataset.test])
    return len(overlays), ready - start, (clock() - ready) / len(overlays) / PACK_EPOCHS


def flops_a_row(model: NeuralModel, dataset: Dataset) -> float:
    """Count the matrix products of one row's forward and backward pass."""
    layout, rows = model.layout(dataset), model.batch_size_on(dataset)
    codes = torch.zeros(rows, len(layout.cardinalities), dtype=torch.int64)
    with FlopCounterMode(display=False) as counter:
        new_network(model, layout, 0)(torch.zeros(rows, layout.numbers), codes).sum().backward()
    return counter.get_total_flops() / rows


def peak_flops() -> float:
    """Time a large square product, in the arithmetic that packs use."""
    torch.set_num_threads(1)
    arithmetic = Arithmetic.tuned(torch.device("cuda" if GPU else "cpu"))
    size, dtype = 8192 if GPU else 1024, torch.bfloat16 if arithmetic.mixed else torch.float32
    square, seconds = torch.rand(size, size, dtype=dtype, device=arithmetic.device), []
    with arithmetic.kernels():
        for _ in range(10):
            start = clock()
            float((square @ square)[0, 0])
            seconds.append(clock() - start)
    return 2 * size**3 / min(seconds)


def memory_held(case: Case) -> list[int]:
    """Return the bytes that the GPU or the process holds after each of many short packs."""
    model = case.model()
    size = model.pack_size(case.overlays(1)[0].dataset, GPU) if GPU else 3
    overlays, held = case.overlays(size), []
    for _ in range(PACKS):
        model.train(overlays, WORKER)
        held.append(torch.cuda.memory_reserved() if GPU else psutil.Process().memory_info().rss)
    return held


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", action="append")
    for flag in "--rows", "--numbers", "--categories", "--epochs":
        parser.add_argument(flag, type=int, default=argparse.SUPPRESS)
    shape = vars(parser.parse_args())
    names, epochs = shape.pop("model"), shape.pop("epochs", None)
    cases = [
        replace(
            c, **shape, settings=c.settings | ({"epochs": epochs} if epochs and c.neural else {})
        )
        for c in (GPU_CASES if GPU else CPU_CASES)
        if not names or c.name in names
    ]
    os.environ.update(WORKER_ENVIRONMENT, OMP_NUM_THREADS="1")  # both sides run as Ray's workers do
    context, stock = multiprocessing.get_context("spawn"), [np.inf] * len(cases)
    with context.Manager() as manager:
        for count in (1, 4, 8) if GPU else (1,):
            with ProcessPoolExecutor(count, context) as pool:
                for index, case in enumerate(cases):
                    together = manager.Barrier(count)
                    seconds = max(pool.map(stock_seconds, [case] * count, [together] * count))
                    stock[index] = min(stock[index], seconds / count)

    with ProcessPoolExecutor(1, context) as pool:
        peak = pool.submit(peak_flops).result()
        hardware = torch.cuda.get_device_name() if GPU else "one CPU core"
        print(f"{hardware}: {peak / 1e9:,.0f} GFLOP/s in a large matrix product\n")
        print("| Model | Batch | Pack | Stock rows/s | Rows/s | Ratio | Of the limit | Set-up |")
        print("| --- " * 8 + "|")
        for case, stock_run in zip(cases, stock, strict=True):
            size, set_up, run = pool.submit(packed_seconds, case).result()
            model, dataset = case.model(), case.overlays(1)[0].dataset
            rows = dataset.n_train * case.settings.get("epochs", 1)
            batch = limit = ""
            if case.neural:
                batch = model.batch_size_on(dataset)
                limit = f"{flops_a_row(model, dataset) * rows / run / peak:.1%}"
            speeds = f"{rows / stock_run:,.0f} | {rows / run:,.0f} | {stock_run / run:.1f}x"
            print(f"| {case.name} | {batch} | {size} | {speeds} | {limit} | {set_up:.1f} s |")
        if not shape:
            case = replace(cases[0], rows=20_000 if GPU else 2_000)
            _, second, *_, last = (held / 2**20 for held in pool.submit(memory_held, case).result())
            print(f"\n{case.name}: {second:,.0f} MiB after 2 packs, {last:,.0f} after {PACKS}")


if __name__ == "__main__":
    main()
