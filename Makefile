# Each target first installs what the machine lacks: see scripts/setup.sh.

export PATH := $(or $(CARGO_HOME),$(HOME)/.cargo)/bin:$(PATH)

# Looked up when a recipe runs, which is after the set-up.
PYTHON = $(shell python3 -c 'import tomllib' 2>/dev/null && echo python3 || echo python3.11)
LINTERS = target/linters

.PHONY: build deb demo test bench lint setup setup-bench setup-lint setup-test

build: setup
	cargo build --release

deb: build
	scripts/deb.sh

# Finds a known overflow in an old release of c-ares.
demo: build
	$(PYTHON) -m bench demo

test: setup-test
	cargo test --workspace
	$(PYTHON) -m unittest discover --start-directory bench/tests --top-level-directory .

# For example: make bench ARGS="speed expat re2". See docs/benchmark.md.
bench: setup-bench build
	$(PYTHON) -m bench $(or $(ARGS),versus --seconds 20 --trials 1)

lint: setup-lint $(LINTERS)/installed
	cargo fmt --check
	cargo clippy --workspace --all-targets -- -D warnings
	scripts/lint-runtime.sh
	$(LINTERS)/bin/ruff format --config bench/ruff.toml --check bench scripts/check-proofs.py
	$(LINTERS)/bin/ruff check bench scripts/check-proofs.py
	$(LINTERS)/bin/mypy --strict bench scripts/check-proofs.py
	shellcheck scripts/*.sh tests/interop/*.sh examples/oss-fuzz/build.sh .ci/run
	/usr/bin/python3 scripts/lint-action.py target/actionlint/bin/actionlint

setup:
	@scripts/setup.sh

setup-bench setup-lint setup-test: setup
	@scripts/setup.sh $(@:setup-%=%)

$(LINTERS)/installed: scripts/linters.txt | setup
	$(PYTHON) -m venv --clear $(LINTERS)
	$(LINTERS)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
