PYTHON ?= python3
NEWEST_PYTHON ?= 3.15
OLDEST_PYTHON ?= 3.11
# Two workers compile different kernels at the same time, which shortens a first run.
PYTEST_FLAGS ?= -q -rs -n 2 --dist loadfile
BIN := .venv/bin
VENDOR := src/eigencut/explanation/page/vendor
# Only the parts of D3 that the report's script names.
D3_NAMES = $(sort $(shell grep -oh 'd3\.[a-z][A-Za-z0-9]*' $(VENDOR)/../*.js | cut -c4-))
BUNDLE = echo 'import { $(D3_NAMES:%=%,) } from "d3"; globalThis.d3 = { $(D3_NAMES:%=%,) };' | npx esbuild --bundle --minify
LICENCES := node_modules/d3/LICENSE node_modules/d3-ease/LICENSE

.PHONY: demo test test-torch test-versions test-newest test-lowest lint vendor docs bench

demo: .venv/.core
	$(BIN)/eigencut demo

test: .venv/.dev
	$(BIN)/pytest $(PYTEST_FLAGS)

# It installs PyTorch, and downloads a sentence model of 90 MB.
test-torch: .venv/.dev .venv/.text
	EIGENCUT_TEST_MODELS=1 $(BIN)/pytest -q tests/cluster/test_device.py tests/cluster/test_texts.py -k "device or real_model"

# Each in a new environment. A Python is a version, which uv finds or downloads, or a path.
test-versions: test-newest test-lowest
test-newest: INTERPRETER = $(NEWEST_PYTHON)
test-lowest: INTERPRETER = $(OLDEST_PYTHON)
test-lowest: BOUNDS = --resolution lowest-direct
test-newest test-lowest: test-%: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python "$(INTERPRETER)" build/$*
	$(BIN)/uv pip install --quiet --python build/$* $(BOUNDS) -e ".[video,parquet,dask,networks,cells,codecs]"
	$(BIN)/uv pip install --quiet --python build/$* -e ".[dev]"
	NUMBA_CACHE_DIR="$(CURDIR)/build/$*/numba" build/$*/bin/pytest $(PYTEST_FLAGS)

lint: .venv/.dev node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npx tsc
	npx biome check --error-on-warnings
	$(BUNDLE) | cmp - $(VENDOR)/d3.min.js
	cat $(LICENCES) | cmp - $(VENDOR)/d3-LICENSE.txt

# After a change to D3's version in package.json, or to the parts of it that the script uses.
vendor: node_modules
	$(BUNDLE) > $(VENDOR)/d3.min.js
	cat $(LICENCES) > $(VENDOR)/d3-LICENSE.txt

docs: .venv/.docs
	$(BIN)/mkdocs build --strict

bench: .venv/.bench
	$(BIN)/python -m benchmarks.tables $(if $(DATA),--data "$(DATA)")

node_modules: package.json
	npm install --no-package-lock --no-audit --no-fund --ignore-scripts
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[$*]"
	touch $@
