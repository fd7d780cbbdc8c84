PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The release that the tests and figures were made with.
TORCH ?= torch==2.13.0

.PHONY: demo docs test test-core test-all lint system peers bench

demo: $(VENV)/.core
	@$(BIN)/python examples/demo.py

docs: $(VENV)/.dev
	$(BIN)/mkdocs build --strict

test: lint system peers
	$(BIN)/pytest -n 2 --dist loadgroup -m 'not exhaustive'

# The tests of workers spend most of a minute starting processes.
test-core: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadgroup -m 'not exhaustive and not model' --ignore tests/runs/test_workers.py \
		tests/core tests/scenario tests/envs tests/runs

test-all: lint system peers
	$(BIN)/pytest -n 2 --dist loadgroup

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

system:
	.ci/system-packages
	.ci/test-image

# Their pins clash with ours, so the tests run them in environments of their own.
peers: $(VENV)-verifiers/.ready $(VENV)-openenv/.ready $(VENV)-harbor/.ready $(VENV)-control-arena/.ready

# Inspect and SAELens have environments of their own. A missed target does not stop the benchmarks after it.
bench: system $(VENV)/.dev $(VENV)-openenv/.ready $(VENV)-saelens/.ready $(VENV)-inspect/.ready
	$(BIN)/python benchmarks/speed.py --inspect-python $(VENV)-inspect/bin/python --openenv-python $(VENV)-openenv/bin/python || missed=1; \
	$(BIN)/python benchmarks/workspaces.py --inspect-python $(VENV)-inspect/bin/python || missed=1; \
	$(VENV)-saelens/bin/python benchmarks/sae.py || missed=1; \
	for name in state recording wide decoding rollouts browser physics embguard circuits video fss rashomon scale; do \
		$(BIN)/python benchmarks/$$name.py || missed=1; done; exit $${missed:-0}

$(VENV)/.core: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[learn]'
	touch $@

$(VENV)/.dev: $(VENV)/.core
	$(BIN)/pip install --quiet '$(TORCH)'
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip install --quiet --no-deps --ignore-requires-python gem-llm==0.1.0  # its pins would hold back msgspec and Python
	touch $@

# It sees our packages behind its own, so that PyTorch is installed once.
$(VENV)-saelens/.ready: | $(VENV)/.dev
	$(PYTHON) -m venv $(VENV)-saelens
	realpath $(VENV)/lib/python3*/site-packages > "$$(echo $(VENV)-saelens/lib/python3*/site-packages)/dev.pth"
	$(VENV)-saelens/bin/pip install --quiet '$(TORCH)' sae-lens==6.57.2 scipy --editable .
	touch $@

$(VENV)-verifiers/.ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)-verifiers
	$(VENV)-verifiers/bin/pip install --quiet --no-compile --editable '.[verifiers]'
	touch $@

$(VENV)-openenv/.ready:
	$(PYTHON) -m venv $(VENV)-openenv
	$(VENV)-openenv/bin/pip install --quiet --no-compile openenv==0.10.0
	touch $@

# Only Harbor's task loader is used. It needs Python 3.12, without which its test is skipped.
$(VENV)-harbor/.ready:
	if PYENV_VERSION=3.12 python3.12 -m venv $(VENV)-harbor; then \
		$(VENV)-harbor/bin/pip install --quiet --no-compile packaging pathspec pydantic semver toml && \
		$(VENV)-harbor/bin/pip install --quiet --no-compile --no-deps harbor==0.26.0 && touch $@; fi

# A folder of 20 MB that one test adds to our own packages. Its settings, which need far more, are not used.
$(VENV)-control-arena/.ready: | $(VENV)/.dev
	$(BIN)/pip install --quiet --no-compile --no-deps --upgrade --target $(VENV)-control-arena control-arena==20.1.1 \
		pandera==0.37.1 typeguard typing-inspect seaborn gitpython gitdb smmap defusedxml
	touch $@

$(VENV)-inspect/.ready:
	$(PYTHON) -m venv $(VENV)-inspect
	$(VENV)-inspect/bin/pip install --quiet inspect-ai==0.3.299
	touch $@
