PYTHON ?= python3
has = $(shell $(PYTHON) -c "import importlib.util as u; print('yes' * bool(u.find_spec('$(1)')))")

# GPU machines are often offline, so there a Python that has the CUDA packages is used as it is.
ifneq ($(filter %-gpu,$(MAKECMDGOALS)),)
VENV ?= $(if $(call has,numba_cuda),,.venv)
endif
VENV ?= .venv

# With an empty VENV nothing is installed: the targets use PYTHON's own packages.
ifeq ($(VENV),)
RUN := PYTHONPATH="$(CURDIR)$${PYTHONPATH:+:$$PYTHONPATH}" $(PYTHON)
needs =
WORKERS = $(if $(call has,xdist),-n auto --maxprocesses 16)
else
RUN := $(VENV)/bin/python
needs = $(VENV)/.core $(addprefix $(VENV)/.extra-,$(1))
WORKERS = -n auto --maxprocesses 16
endif

.PHONY: demo test test-gpu lint api fuzz bench bench-gpu accuracy setup

demo: $(call needs,)
	$(RUN) examples/demo.py

test: $(call needs,test)
	$(RUN) -m pytest -q $(WORKERS)

test-gpu: $(call needs,test cuda)
	$(RUN) -m pytest -q $(WORKERS) -k gpu --assemble $(ARGS)

lint: $(call needs,lint)
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy
	$(RUN) -m mypy tests/ops/typed_calls.py
	$(RUN) -c "from importlinter.cli import lint_imports_command as main; main()" --no-cache

api: $(call needs,)
	$(RUN) tests/write_api.py > docs/api.md
	$(RUN) tests/write_stubs.py

fuzz: $(call needs,test)
	PYTHONPATH="$(CURDIR):$(CURDIR)/tests$${PYTHONPATH:+:$$PYTHONPATH}" $(lastword $(RUN)) -m fuzzing $(ARGS)

bench: $(call needs,bench)
	$(RUN) examples/benchmarks/run.py $(ARGS)

bench-gpu: $(call needs,cuda)
	$(RUN) examples/benchmarks/run.py --device GPU $(ARGS)

accuracy: $(call needs,)
	$(RUN) examples/accuracy/all_float32.py

setup: $(call needs,$(EXTRAS))

$(VENV)/.core: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.extra-%: $(VENV)/.core
	$(VENV)/bin/python -m pip install --quiet --editable ".[$*]"
	touch $@
