PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint accuracy bench faults image-test

demo: .venv/installed
	$(BIN)/ringless demo

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ROWS picks some of a check's rows, as in `make accuracy ROWS=cattle`.
accuracy: .venv/installed
	$(BIN)/python -m benchmarks.accuracy $(ROWS)

bench: .venv/installed
	$(BIN)/python -m benchmarks.speed $(ROWS)

faults: .venv/installed
	$(BIN)/python -m benchmarks.faults $(ROWS)

image-test: .venv/installed
	$(BIN)/python -m benchmarks.image $(ROWS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[server,postgres,tflite,dev]'
# Only its source, to check our calls against: its dependencies exist on a Pi alone.
	$(BIN)/pip install --quiet --no-deps picamera2
	touch $@
