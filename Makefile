# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
# Runs a command where an OpenCL device works, installing PoCL first if none does.
WITH_DEVICE := scripts/with-device $(BIN)/poolhouse

.PHONY: run test lint test-peers test-oclgrind test-install test-deployment bench soak

run: .venv/has-server
	$(WITH_DEVICE) $(BIN)/poolhouse serve $(ARGS)

test: .venv/has-test
	$(WITH_DEVICE) $(BIN)/pytest -q -n 2 $(ARGS)

lint: .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	mkdir -p build/lint && ln -sfn ../../service build/lint/poolhouse_service
	$(BIN)/mypy
	PYTHONPATH=clients:build/lint $(BIN)/lint-imports --no-cache

test-peers: .venv/has-test .venv/has-peers
	$(WITH_DEVICE) $(BIN)/pytest -q tests/peers $(ARGS)

test-oclgrind: .venv/has-test
	$(BIN)/pytest -q tests/oclgrind $(ARGS)

test-install: .venv/has-test
	$(WITH_DEVICE) $(BIN)/pytest -q tests/install $(ARGS)

test-deployment: .venv/has-test
	$(WITH_DEVICE) scripts/test-deployment $(BIN)/pytest $(ARGS)

soak: .venv/has-test
	$(WITH_DEVICE) $(BIN)/python -m tests.stress $(ARGS)

bench: .venv/has-bench
	$(WITH_DEVICE) $(BIN)/python -m benchmarks $(ARGS)

.venv/has-%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[server,$*]"
	touch $@
