PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: help demo test lint bench soak clean

help:
	@echo "make demo    run the service on a built-in stream   (ARGS='--port 8001')"
	@echo "make test    run the tests                          (ARGS='-k checkpoint')"
	@echo "make lint    check style and types"
	@echo "make bench   time online-sgd beside its peers       (ARGS='jsonl predict')"
	@echo "make soak    learn from Kafka under random faults"
	@echo "make clean   remove $(VENV) and build products"

demo: $(VENV)/.with-fast
	$(BIN)/online-sgd demo $(ARGS)

test: $(VENV)/.with-test
	$(BIN)/pytest -n 2 $(ARGS)

lint: $(VENV)/.with-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: $(VENV)/.with-benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

soak: $(VENV)/.with-test
	$(BIN)/python -m benchmarks.soak $(ARGS)

clean:
	rm -rf $(VENV) build dist *.egg-info .hypothesis .mypy_cache .pytest_cache .ruff_cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra, so that the demo does not wait for the test tools.
$(VENV)/.with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --disable-pip-version-check --editable '.[$*]'
	@touch $@
