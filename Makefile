PYTHON ?= python3
VENV := .venv
INSTALLED := $(VENV)/.installed
# DVC runs each stage as `python ...`, so the environment must be first on the PATH.
# Python compiles each module when a stage first imports it, and keeps the result for the next.
IN_VENV := PATH="$(CURDIR)/$(VENV)/bin:$$PATH" PYTHONDONTWRITEBYTECODE=
# One process for each core, up to four. A file's tests share fixtures, and so stay together.
PYTEST := OMP_NUM_THREADS=1 pytest --numprocesses logical --maxprocesses 4 --dist loadfile

.PHONY: demo test test-all results lint cuda install lock

demo: $(INSTALLED)
	$(IN_VENV) dvc repro

test: $(INSTALLED)
	$(IN_VENV) $(PYTEST) -m 'not slow'

test-all: $(INSTALLED)
	$(IN_VENV) $(PYTEST)

results: $(INSTALLED)
	$(IN_VENV) SIMICL_REFRESH_RESULTS=1 pytest tests/stages/test_results.py

cuda: $(INSTALLED)
	$(IN_VENV) python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "There is no CUDA device.")'
	$(IN_VENV) pytest -m gpu
	$(IN_VENV) python -m benchmarks.captioner
	$(IN_VENV) python -m benchmarks.encoder

lint: $(INSTALLED)
	mkdir -p $(VENV)/typing && ln -sfn ../../pipeline $(VENV)/typing/simicl
	$(IN_VENV) ruff check .
	$(IN_VENV) ruff format --check .
	$(IN_VENV) mypy
	$(IN_VENV) lint-imports --no-logo

# pip would compile on one core. Like pip, ignore the files that are for another Python.
install: $(INSTALLED)
	$(VENV)/bin/python -m compileall -qq -j 0 $(VENV)/lib || true

# As constraints, the lock's Linux-only packages do no harm elsewhere.
$(INSTALLED): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit("simicl needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --no-compile --constraint requirements.lock --editable '.[dev]'
	touch $@

lock:
	$(PYTHON) -m venv --clear $(VENV)
	$(VENV)/bin/python -m pip install --editable '.[dev]'
	$(VENV)/bin/python -m pip list --format=freeze --exclude-editable --exclude pip > requirements.lock
	touch $(INSTALLED)
