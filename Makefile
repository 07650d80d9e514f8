PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test gpu lab notebooks

run: .venv/installed
	$(BIN)/pcl-kit reproduce --out runs/quick --overwrite

# A new cache, so that the notebooks compute everything with the code under test.
test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && PCL_KIT_CACHE=$$cache PCL_KIT_QUIET=1 \
		$(BIN)/pytest -q --nbval-lax --nbval-current-env notebooks

# On a machine with CUDA: the GPU tests, then the benchmark against the textbook DGCNN.
gpu: .venv/installed
	$(BIN)/pytest -q -rs tests/test_cuda.py
	$(BIN)/python -m benchmarks.dgcnn

lab: .venv/installed
	$(BIN)/pcl-kit lab

# Refresh the outputs stored in notebooks/.
notebooks: .venv/installed
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && PCL_KIT_CACHE=$$cache PCL_KIT_QUIET=1 \
		$(BIN)/jupyter nbconvert --to notebook --execute --inplace \
		--ExecutePreprocessor.record_timing=False notebooks/*.ipynb

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[test]"
	touch $@
