.PHONY: bench bench-page bench-run bench-command-line

BENCH_ROWS := $(CURDIR)/target/bench-rows.jsonl

bench: $(VENV)
	mkdir -p target && rm -f $(BENCH_ROWS)
	$(MAKE) bench-run
	python benches/report.py $(BENCH_ROWS)

# Puts the last run's figures in the manual.
bench-page: $(VENV)
	python benches/report.py $(BENCH_ROWS) --page docs/performance.md

bench-run: bench-command-line

bench-command-line: $(VENV)
	cargo build --locked --release -p hookseal-sender
	python benches/command_line.py target/release/hookseal >>$(BENCH_ROWS)
