.PHONY: generate-events lint-events test-event-types

test: test-event-types
lint: lint-events

generate-events: $(VENV)
	python scripts/generate-events.py

lint-events: $(VENV)
	python scripts/generate-events.py --check

EVENT_EXAMPLES := target/event-examples
event-example = sed -n '/^```$(1)$$/,/^```$$/{/^```/!p;}' docs/events.md | grep .

# The manual's Python and TypeScript examples type-check only if the unions narrow by type.
test-event-types: $(VENV) build-js
	mkdir -p $(EVENT_EXAMPLES)
	$(call event-example,python) > $(EVENT_EXAMPLES)/example.py
	$(call event-example,ts) > $(EVENT_EXAMPLES)/example.mts
	MYPYPATH=bindings-python/python mypy --strict --follow-imports=silent $(EVENT_EXAMPLES)/example.py
	node_modules/.bin/tsc --ignoreConfig --noEmit --strict --module nodenext --types node $(EVENT_EXAMPLES)/example.mts
