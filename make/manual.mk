.PHONY: test-docs
test: test-docs

test-docs: build-python build-js $(JS_TEST_TOOLS)
	pytest -q tests/docs
