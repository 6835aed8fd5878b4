.PHONY: test-released
test: test-released

test-released: all
	$(PYTEST) tests/released
