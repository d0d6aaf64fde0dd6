# Each part of the project adds its steps to these targets from make/*.mk.
.PHONY: test lint bench bench-run package test-rust lint-rust lint-ruff
.DELETE_ON_ERROR:
.NOTPARALLEL:
SHELL := bash
.SHELLFLAGS := -euo pipefail -c

TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(TOOLS)/venv/bin:$(PATH)
PYTHON ?= python3

VENV := $(TOOLS)/venv/installed
SERVERS := $(TOOLS)/installed-servers
CHROMIUM := $(TOOLS)/installed-chromium
WASM_TOOLS := $(TOOLS)/installed-wasm
BENCH_ROWS := $(CURDIR)/target/bench-rows.jsonl

test: test-rust
lint: lint-rust lint-ruff

test-rust: $(SERVERS)
	cargo test --locked -p hookseal --all-features
	cargo test --locked -p hookseal-sender

lint-rust:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings

lint-ruff: $(VENV)
	ruff check
	ruff format --check

bench: $(VENV)
	mkdir -p target && rm -f $(BENCH_ROWS)
	$(MAKE) bench-run
	python benches/report.py $(BENCH_ROWS)

$(VENV): requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Please install Python 3.11 or later.")'
	test -x $(TOOLS)/venv/bin/pip || $(PYTHON) -m venv $(TOOLS)/venv
	$(TOOLS)/venv/bin/pip install --quiet -r $<
	touch $@

$(TOOLS)/installed-%: scripts/install-tool
	scripts/install-tool $*
	touch $@

include $(wildcard make/*.mk)
