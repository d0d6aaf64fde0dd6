.PHONY: generate-events lint-events

lint: lint-events

generate-events: $(VENV)
	python scripts/generate-events.py

lint-events: $(VENV)
	python scripts/generate-events.py --check
