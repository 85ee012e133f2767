# Every target installs what it needs into .venv, with nothing but Python 3.11+ on the machine.

PYTHON ?= python3
BIN := .venv/bin
EXTRAS := browser,dask,models,privacy,web
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt

.PHONY: demo test lint docs validation bench encoder servers installs oldest constraints

demo: .venv/.base
	$(BIN)/skewscope demo --out demo.html

test: .venv/.tools
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/.tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.tools
	$(BIN)/python -m docs.reference
	$(BIN)/zensical build --strict

validation: .venv/.tools
	OMP_NUM_THREADS=1 $(BIN)/python -m validation $(ARGS)

bench: .venv/.tools
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks $(ARGS)

# The tests of sentence encoders and hub models skip without this. PyTorch is large, so `make test` leaves it out.
encoder: .venv/.tools
	$(BIN)/pip install --quiet torch==2.13.0
	$(INSTALL) --editable '.[labels,sentences]'

# The tests against real Bluesky and Mastodon-API servers skip without this. Stop them with `tests/servers/run stop`.
servers:
	tests/servers/install
	tests/servers/run start

installs: .venv/.base
	.ci/installs

# The tests, on the oldest release of each dependency that pyproject.toml allows.
oldest: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install --quiet --python .venv/oldest --resolution lowest-direct --editable '.[$(EXTRAS)]'
	$(BIN)/uv pip install --quiet --python .venv/oldest --group test uv
	OMP_NUM_THREADS=1 .venv/oldest/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml \
		--extra $(EXTRAS) --group test --group lint --group docs --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[$(EXTRAS)]' --group test --group lint --group docs
	@touch $@
