PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PIP := $(BIN)/pip install --prefer-binary --constraint constraints.txt
# So that the notebooks compute everything, and leave your own cache alone.
NEW_CACHE := export PCL_KIT_CACHE="$$(mktemp -d)" PCL_KIT_QUIET=1 && trap 'rm -rf "$$PCL_KIT_CACHE"' EXIT

SEEDS ?= 3
MODELNET := runs/modelnet40.npz

.PHONY: run paper test test-package test-lessons gpu lab notebooks

run: .venv/installed
	$(BIN)/pcl-kit reproduce --out runs/quick --overwrite

# The paper's tables, on DATA= or else on ModelNet40, which is fetched.
paper: .venv/installed $(if $(DATA),,$(MODELNET))
	$(BIN)/pcl-kit reproduce --data "$(or $(DATA),$(MODELNET))" --profile laptop \
		--only 01 06 07 08 -p seeds $(SEEDS) --out runs/paper $(OPTIONS)

$(MODELNET): | .venv/installed
	$(BIN)/python data_scripts/modelnet.py --out $@

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(MAKE) --no-print-directory --jobs 2 test-package test-lessons

test-package: .venv/installed
	$(BIN)/pytest -q

test-lessons: .venv/installed
	$(NEW_CACHE) && $(BIN)/python tests/course/with_solutions.py "$$PCL_KIT_CACHE" && \
		$(BIN)/pytest -q --nbval-lax --nbval-current-env "$$PCL_KIT_CACHE"/*.ipynb

# On a machine with CUDA: the GPU tests, then the benchmark against the textbook DGCNN.
gpu: .venv/installed
	$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("no CUDA GPU")'
	PCL_KIT_DEVICE=cuda $(BIN)/pytest -q -rs tests/test_stages.py
	PCL_KIT_DEVICE=cuda $(BIN)/python -m benchmarks.dgcnn

lab: .venv/installed
	$(BIN)/pcl-kit lab

# Refresh the outputs stored in notebooks/.
notebooks: .venv/installed
	$(NEW_CACHE) && PATH="$(CURDIR)/$(BIN):$$PATH" jupyter nbconvert notebooks/[0-9]*.ipynb \
		--to notebook --execute --inplace --ExecutePreprocessor.record_timing=False \
		--ExecutePreprocessor.store_widget_state=False

# On Linux, torch comes with CUDA unless its CPU build is asked for.
.venv/installed: pyproject.toml constraints.txt .python-version
	$(BIN)/python -V 2>/dev/null | grep -qF "$$($(PYTHON) -V)" || $(PYTHON) -m venv --clear .venv
ifeq ($(shell uname -s)$(shell nvidia-smi -L >/dev/null 2>&1 && echo +GPU),Linux)
	$(PIP) --index-url https://download.pytorch.org/whl/cpu --retries 0 --timeout 15 --no-deps torch \
		|| echo "The CPU build of torch is out of reach; the usual one is about 3 GB."
endif
	$(PIP) --editable ".[formats,test]"
	touch $@
