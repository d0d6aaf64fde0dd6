.PHONY: test-constant-time stress-constant-time constant-time-harness bench-rust

# Valgrind runs on Linux alone.
ifeq ($(shell uname),Linux)
test: test-constant-time
stress: stress-constant-time
else
$(warning the constant-time checks need Linux, and are not run here)
endif
bench-run: bench-rust

constant-time-harness: $(VENV) $(TOOLS)/installed-valgrind
	cargo build --locked --release -p hookseal-constant-time

test-constant-time: constant-time-harness
	pytest -q tests/constant-time

# The timings are a report, not a gate: |t| above 4.5 suggests a leak, or a busy machine.
stress-constant-time: test-constant-time
	for subject in daval probara telegram verify-token bearer-token leaky; do \
		target/release/hookseal-constant-time time $$subject; \
	done

bench-rust:
	cargo run --locked --release -p hookseal-bench >> $(BENCH_ROWS)
