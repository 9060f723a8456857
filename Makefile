PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/.installed
FIRST_RELEASE := 2ea94cf
# A folder with the real tables that benchmarks/real_tables.py names, if you have them.
DATA ?=
# A Python that has the package and its `text` and `tabm` extras, if check-gpu is to install nothing.
GPU_PYTHON ?=

.PHONY: demo test lint bench check-gpu bench-gpu

demo: $(INSTALLED)
	$(BIN)/tabdoor demo

test: $(INSTALLED)
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(INSTALLED)
	$(BIN)/python benchmarks/time_to_thresholds.py
	mkdir -p scratch/0.1.0 && git archive $(FIRST_RELEASE) | tar -x -C scratch/0.1.0
	$(BIN)/python benchmarks/time_to_thresholds.py --earlier scratch/0.1.0
	$(BIN)/python -m benchmarks.sharing $(DATA) $(if $(DATA),,. ignore help hinder mixed 100-features)
	$(BIN)/python benchmarks/overhead.py share

check-gpu: $(if $(GPU_PYTHON),,$(INSTALLED))
	$(or $(GPU_PYTHON),$(BIN)/python) -m benchmarks.check_gpu

bench-gpu: $(INSTALLED)
	$(BIN)/python benchmarks/throughput.py
	$(BIN)/python benchmarks/time_to_thresholds.py --sweep sweeps/covtype-thresholds.yaml --sharing 8
	$(BIN)/python benchmarks/agreement.py --rows 100000 --preset paper
	$(BIN)/tabdoor run sweeps/syn10-location.yaml

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
