.PHONY: test-released
test: test-released

test-released: all
	python3 tests/released/run.py $(BUILD)
