# Python programs: a known fault in each framework, a finding's names, the module and the tutorials.
.PHONY: test-frameworks test-frameworks-gpu
test: $(if $(HAS_NVCC),test-frameworks)
test-gpu: test-frameworks-gpu

test-frameworks: all simulated
	$(PYTEST) tests/frameworks

test-frameworks-gpu: all
	$(PYTEST) --gpu tests/frameworks
