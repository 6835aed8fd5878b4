.PHONY: test-plants test-plants-gpu
test: $(if $(HAS_NVCC),test-plants)
test-gpu: test-plants-gpu

test-plants: all simulated
	$(PYTEST) tests/plants

test-plants-gpu: all
	$(PYTEST) --gpu tests/plants
