# make demo     a patrol on real ROS 2 nodes, with a live view (installs no torch)
# make install  everything, or less: make install EXTRAS=flight
# make test     lint, types, import rules and tests

PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= train,flight,cluster,dev
BIN = $(VENV)/bin

.PHONY: demo install lint test

demo:
	@sh tools/install.sh "$(PYTHON)" "$(VENV)" ""
	$(BIN)/hexpatrol sim --plot out/demo.png --replace

install:
	@sh tools/install.sh "$(PYTHON)" "$(VENV)" "$(EXTRAS)"

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal
