# A known fault in each Python framework, found with its line.
.PHONY: test-frameworks-gpu
test-gpu: test-frameworks-gpu

test-frameworks-gpu: all
	$(PYTEST) --gpu tests/frameworks
