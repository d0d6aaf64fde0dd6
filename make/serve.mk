.PHONY: bench-serve stress-serve

bench-run: bench-serve
stress: stress-serve

bench-serve:
	cargo bench --locked -p hookseal-sender --bench serve >> $(BENCH_ROWS)

# 100 kills during 20,000 events. `make test` runs the same test with 5.
stress-serve:
	HOOKSEAL_KILLS=100 cargo test --locked -p hookseal-sender --test serve random_kills -- --nocapture
