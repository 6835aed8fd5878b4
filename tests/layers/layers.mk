.PHONY: test-layers
test: test-layers

test-layers: all
	$(PYTEST) tests/layers
