VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/.installed
	$(BIN)/explain-tf demo
	$(BIN)/eyewes-tf demo

test: $(VENV)/.installed
	$(BIN)/pytest

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: setup.py requirements.txt .python-version
	python$(shell cat .python-version) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
