PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
# The tests start hundreds of processes, so the bytecode cache is on even where the environment turns it off.
PYTEST := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup
# clip-retrieval and img2dataset, whose pins cannot share our environment.
PEERS = $(shell $(BIN)/python -c "from visual_explica.core.environment import user_cache; print(user_cache() / 'peers')")

.PHONY: install demo quick test lint peers bench install-check constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || { $(PYTHON) scripts/check_python.py && $(PYTHON) -m venv .venv; }
	$(PIP) install --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/visual-explica demo

peers: install
	$(BIN)/python scripts/install_peers.py "$(PEERS)"

# The tests that need no model, browser or server.
quick: install
	$(PYTEST) -m "not slow"

test: peers
	$(PYTEST)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# WHAT is quality, speed, scale, or the names of single benchmarks. The default is all.
bench: peers
	$(BIN)/python -m benchmarks $(WHAT)

install-check: install
	PYTHON=$(PYTHON) scripts/check_install.sh

constraints: install
	{ echo "# The releases that the tests ran against. \`make constraints\` writes this."; \
	  $(PIP) list --format freeze --exclude pip --exclude setuptools --exclude visual-explica; } > constraints.txt
