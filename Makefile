# Each target sets up the virtual environment that it needs. PYTHON and VENV choose another.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL ?= $(BIN)/pip install -q --disable-pip-version-check

.PHONY: demo test chat gateway docs lint live agents bench fuzz mutate

demo: $(VENV)/.core
	@$(BIN)/blockfold --demo

test: $(VENV)/.with-test
	$(BIN)/pytest -q -n auto $(ARGS)

chat: $(VENV)/.with-examples
	$(BIN)/python -m examples.web_chat $(ARGS)

gateway: $(VENV)/.with-examples
	$(BIN)/python -m examples.gateway $(ARGS)

docs: $(VENV)/.with-docs
	$(BIN)/mkdocs serve $(ARGS)

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

live: $(VENV)/.with-dev
	bash tests/live/install.sh $(BIN)/python
	$(BIN)/pytest -q tests/live

# The agents run in a network namespace that has only loopback, so that nothing they send can leave the machine.
agents: $(VENV)/.with-dev
	cd tests/agents && npm install --no-package-lock --no-audit --no-fund --loglevel=error
	unshare -rn sh -c 'ip link set lo up && exec "$$@"' sh $(BIN)/pytest -q tests/agents $(ARGS)

bench: $(VENV)/.with-bench
	$(BIN)/python -m benchmarks $(ARGS)

fuzz: $(VENV)/.with-fuzz
	for parser in sse json aws partial-json markup; do $(BIN)/python -m fuzz $$parser $(ARGS) || exit; done

mutate: $(VENV)/.with-mutate
	$(BIN)/mutmut run
	$(BIN)/mutmut results

$(VENV)/.core: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	@touch $@

$(VENV)/.with-%: $(VENV)/.core
	$(INSTALL) -e '.[$*]'
	@touch $@
