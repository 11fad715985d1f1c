SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c

# DGL has a build for Python 3.11 only. Later Pythons use the fused backend.
PYTHON ?= $(shell for p in python3.11 python3.12 python3.13 python3; do $$p -c '' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: setup demo test lint test-stack test-faults report paper bench lock

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements/lock.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements/lock.txt --editable '.[tools,dev]'
	touch $@

demo: setup
	$(BIN)/moltune run demo --storage sqlite:///moltune.db

test: setup
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-stack: setup
	$(BIN)/pytest -m stack

test-faults: setup
	$(BIN)/pytest -m long_faults --capture no

# The report leaves the container as an archive, so its files are yours under any kind of Docker engine.
report:
	@if [ -n "$$(docker compose ps --quiet --status running db 2>/dev/null)" ]; then \
	  exec 3>&1; \
	  docker compose --progress quiet run --rm --no-deps -T --workdir /tmp --entrypoint sh coordinator \
	    -c 'moltune report >&2 && tar -c reports' 2>&3 | tar -x --no-same-owner -f -; \
	else \
	  $(MAKE) --silent setup && $(BIN)/moltune report; \
	fi

paper: setup
	for preset in trials hour repeats large; do $(BIN)/moltune run paper-$$preset $(ARGS); done

bench: setup
	$(BIN)/python benchmarks/epoch.py $(ARGS)

lock:
	rm -rf .venv && $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[tools,dev]'
	requirements/lock.sh $(BIN)/python > requirements/lock.txt
