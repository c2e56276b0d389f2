# uv finds the Python that .python-version names, or downloads it. A machine without uv gets one in .uv/.
UV ?= $(or $(shell command -v uv),.uv/bin/uv)
BIN := .venv/bin
INSTALL := $(UV) pip install --quiet --compile-bytecode --python .venv
# Without cached bytecode, each of the many processes that the demo and the tests start would compile Ringless again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint accuracy bench faults image-test pins

demo: .venv/demo
	$(BIN)/ringless demo

# Many tests wait for daemons, so more processes than cores are quicker.
test: .venv/test
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist worksteal

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ROWS picks some of a check's rows, as in `make accuracy ROWS=cattle`.
accuracy: .venv/test
	$(BIN)/python -m benchmarks.accuracy $(ROWS)

bench: .venv/test
	$(BIN)/python -m benchmarks.speed $(ROWS)

faults: .venv/test
	$(BIN)/python -m benchmarks.faults $(ROWS)

image-test: .venv/test
	$(BIN)/python -m benchmarks.image $(ROWS)

# Moves every library to its latest release, for Linux, macOS and Windows.
pins: | $(UV)
	$(UV) pip compile --quiet --upgrade --universal --all-extras --no-annotate --custom-compile-command "make pins" \
		--python-version $$(cat .python-version) --output-file requirements/pins.txt pyproject.toml

.venv/demo .venv/test: pyproject.toml $(wildcard requirements/*) .venv/made

.venv/demo:
	$(INSTALL) --requirements requirements/demo.txt
	@touch $@

.venv/test:
	$(INSTALL) --requirements requirements/test.txt
# Only its source, to check our calls against: its dependencies exist on a Pi alone.
	$(INSTALL) --no-deps picamera2==0.3.38
	@touch $@

.venv/made: .python-version | $(UV)
	@$(UV) venv --quiet --clear .venv || \
		{ echo "Install Python $$(cat .python-version) from https://www.python.org/downloads/ and run this again."; exit 1; }
	@touch $@

# From outside the checkout, where pyenv does not insist on the Python that may be missing.
.uv/bin/uv:
	@cd / && python3 -m venv "$(CURDIR)/.uv" && "$(CURDIR)/.uv/bin/pip" install --quiet uv || \
		{ echo "Install uv from https://docs.astral.sh/uv/ and run this again."; exit 1; }
