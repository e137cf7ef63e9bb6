PYTHON ?= python3
BIN := .venv/bin
IN_PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: run test test-oldest lint openapi bench lock

run: .venv/.runtime
	$(BIN)/poolcast serve

test: .venv/.dev .venv/.generator
	$(BIN)/poolcast warm
	$(BIN)/pytest $(IN_PARALLEL)

# Needs uv. The tests, on the oldest releases that pyproject.toml allows.
test-oldest: .venv/.generator
	uv venv -q --clear --python 3.13 --seed .venv/oldest
	uv pip compile -q --python-version 3.13 --resolution lowest-direct --no-deps --extra plot pyproject.toml -o .venv/oldest/pins.txt
	uv pip install -q --python .venv/oldest -c .venv/oldest/pins.txt -e '.[cluster,plot]' --group dev
	.venv/oldest/bin/poolcast warm
	.venv/oldest/bin/pytest $(IN_PARALLEL) $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

openapi: .venv/.runtime
	$(BIN)/python -m poolcast.service.app openapi

# Needs wrk. ONLY=kernels runs one part.
bench: .venv/.dev
	$(BIN)/pip install -q --no-deps --ignore-requires-python --upgrade --target .peers -r benchmarks/peers.txt
	$(BIN)/python -m benchmarks $(ONLY)

# Needs uv. The pins hold no download addresses, so they work with any package index.
COMPILE := uv pip compile -q --universal --python-version 3.13 --upgrade --no-header --no-annotate
lock:
	$(COMPILE) pyproject.toml --all-extras --group dev -o requirements-dev.txt
	$(COMPILE) pyproject.toml --extra plot -c requirements-dev.txt -o requirements.txt
	$(COMPILE) --group generator -o requirements-generator.txt

.venv/.runtime: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 13) and "Python 3.13 or later is needed: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt -e .
	@touch $@

.venv/.dev: .venv/.runtime requirements-dev.txt
	$(BIN)/pip install -q -r requirements-dev.txt
	@touch $@

# The tests generate a client with it. Its requirements clash with ours, so it lives apart.
.venv/.generator: .venv/.runtime requirements-generator.txt
	$(PYTHON) -m venv .venv/generator
	.venv/generator/bin/pip install -q -r requirements-generator.txt
	@touch $@
