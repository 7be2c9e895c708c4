PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Enough to compile each way in, and to read each kind of file.
QUICK := tests/mdp tests/native/test_structs.py tests/engine/test_runs.py \
	tests/test_docs.py::test_each_way_in_has_an_example_that_holds

.PHONY: report test lint manual test-oldest test-rlberry benchmarks

report: $(VENV)/.installed
	$(BIN)/rfcheck report

test: $(VENV)/.installed
	$(BIN)/pytest -n auto --dist loadfile

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

manual: $(VENV)/.installed
	$(BIN)/mkdocs build --strict --quiet

test-oldest: $(VENV)-oldest/.installed
	$(VENV)-oldest/bin/pytest -q $(QUICK)

test-rlberry: $(VENV)-rlberry/.installed
	$(VENV)-rlberry/bin/pytest -q tests/algorithms/test_gym_agent.py -k rlberry

# BASELINE is the Python of another release, to compare with.
benchmarks: $(VENV)/.installed $(VENV)-rlberry/.installed
	$(BIN)/pip install --quiet quantecon pymdptoolbox
	$(BIN)/python benchmarks/speed.py --rlberry $(VENV)-rlberry/bin/python $(if $(BASELINE),--baseline $(BASELINE))

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

$(VENV)-oldest/.installed: pyproject.toml .ci/oldest.txt
	$(PYTHON) -m venv $(VENV)-oldest
	$(VENV)-oldest/bin/pip install --quiet --constraint .ci/oldest.txt --no-compile --editable ".[gym,frames]"
	touch $@

# rlberry pins an old gymnasium, so it gets an environment of its own.
$(VENV)-rlberry/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)-rlberry
	$(VENV)-rlberry/bin/pip install --quiet --no-compile --editable ".[gym]" rlberry-scool==0.7.3
	touch $@
