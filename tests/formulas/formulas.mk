# Lost digits against MPFR. The study takes folders of FPCore files, such as FPBench's and Herbie's.
.PHONY: test-formulas study-formulas
test: $(if $(HAS_NVCC),test-formulas)

test-formulas: all simulated
	$(PYTEST) tests/formulas

study-formulas: all simulated
	NVCC=$(NVCC) $(PYTHON) tests/formulas/study.py --build $(BUILD) $(or $(FORMULAS),$(error Set FORMULAS to folders of .fpcore files))
