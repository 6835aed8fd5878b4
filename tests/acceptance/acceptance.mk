.PHONY: test-acceptance test-acceptance-gpu
test: $(if $(HAS_NVCC),test-acceptance)
test-gpu: test-acceptance-gpu

test-acceptance: all simulated
	$(PYTEST) tests/acceptance

test-acceptance-gpu: all
	$(PYTEST) --gpu tests/acceptance
