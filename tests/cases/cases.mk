# Programs with known faults: from their captures and on the simulated GPU in `make test`, and on a real one in
# `make test-gpu`.
CASES_ON_GPU = python3 tests/cases/run.py --gpu $(FAULT_ARCHITECTURE) --nvcc $(NVCC)

.PHONY: test-cases test-cases-simulated test-cases-gpu record-cases
test: test-cases $(if $(HAS_NVCC),test-cases-simulated)
test-gpu: test-cases-gpu

test-cases: all
	python3 tests/cases/run.py $(BUILD)

# SLOW=1 adds the cases that take minutes there.
test-cases-simulated: all simulated
	python3 tests/cases/run.py --simulated $(if $(SLOW),,--quick) --nvcc $(NVCC) $(BUILD)

test-cases-gpu: all
	$(CASES_ON_GPU) $(BUILD)

record-cases: all
	$(CASES_ON_GPU) --record $(BUILD)
	examples/record $(BUILD) $(NVCC) $(FAULT_ARCHITECTURE)
