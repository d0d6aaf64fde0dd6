.PHONY: lint-release lint-features package-crates test-install test-install-rust

lint: lint-release lint-features
package: package-crates
test-install: test-install-rust

lint-release: $(TOOLS)/installed-cargo-deny $(TOOLS)/installed-actionlint
	cargo deny --locked check licenses bans
	actionlint .github/workflows/*.yml
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps -p hookseal --all-features

# The defaults, then each feature alone.
lint-features:
	for feature in "" $$(sed -n '/^\[features\]/,/^\[/s/^\([a-z0-9-]*\) = .*/\1/p' core/Cargo.toml); do \
		cargo clippy --quiet --locked -p hookseal --features "$$feature" -- -D warnings; \
	done

package-crates:
	cargo package --locked --allow-dirty -p hookseal -p hookseal-sender
	mkdir -p dist && cp target/package/*.crate dist/

# Installs what is committed, not the working tree.
test-install-rust: $(VENV)
	pytest -q tests/install
