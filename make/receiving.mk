.PHONY: test-receiving test-pooler lint-receiving bench-receiving
test: test-receiving
lint: lint-receiving
bench-run: bench-receiving

test-receiving:
	cargo test --locked -p quotation-bot

# Apart from `test`, since only a system package manager has PgBouncer.
test-pooler: $(SERVERS) $(TOOLS)/installed-pgbouncer
	cargo test --locked -p hookseal --all-features --test receiving -- --ignored pooler

# Each store must build without the others.
lint-receiving:
	for feature in receiving sqlite redis postgres axum; do \
		cargo clippy --locked -p hookseal --features $$feature -- -D warnings; \
	done

bench-receiving: $(SERVERS)
	cargo bench --locked -p hookseal --features sqlite,redis,postgres --bench inbox >>$(BENCH_ROWS)
