.PHONY: test-compare test-compare-gpu
test: $(if $(HAS_NVCC),test-compare)
test-gpu: test-compare-gpu

test-compare: all simulated
	$(PYTEST) tests/compare

test-compare-gpu: all
	$(PYTEST) --gpu tests/compare
