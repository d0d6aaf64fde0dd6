.PHONY: build-js test-js lint-js format-js package-js test-install-js bench-js

test: test-js
lint: lint-js
package: package-js
bench-run: bench-js
test-install: test-install-js

JS_BUILD := node bindings-node/build/main.js
JS_TESTS := bindings-node/test
JS_BIN := $(JS_TESTS)/node_modules/.bin
JS_BUILD_TOOLS := node_modules/.package-lock.json
JS_TEST_TOOLS := $(JS_TESTS)/node_modules/linked
JS_WASM := target/js/tools.wasm

export DENO_NO_UPDATE_CHECK := 1
export DO_NOT_TRACK := 1
export NEXT_TELEMETRY_DISABLED := 1

$(JS_BUILD_TOOLS): package-lock.json
	npm ci --ignore-scripts

# The link lets tests and benchmarks import the package by its name.
$(JS_TESTS)/node_modules/linked: $(JS_TESTS)/package-lock.json
	cd $(JS_TESTS) && npm ci --ignore-scripts
	ln -s ../../.. $(JS_TESTS)/node_modules/hookseal
	touch $@

$(JS_WASM): $(shell find core/src core/schemes core/samples core/events bindings-node/bridge bindings-wasm/src -type f) \
		Cargo.toml Cargo.lock bindings-node/build/wasm.js $(WASM_TOOLS) $(JS_BUILD_TOOLS)
	$(JS_BUILD) wasm

# The package in lib/, with an addon of the dev profile.
build-js: $(JS_WASM)
	$(JS_BUILD) addon bundle --dev

lint-js: $(JS_BUILD_TOOLS) $(JS_TEST_TOOLS)
	$(JS_BIN)/biome check --error-on-warnings
	node_modules/.bin/tsc --noEmit --emitDeclarationOnly false

format-js: $(JS_TEST_TOOLS)
	$(JS_BIN)/biome check --write
