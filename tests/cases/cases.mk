# Programs with known faults: from their captures and on the simulated GPU in `make test`, and on a real one in
# `make test-gpu`.
.PHONY: test-cases test-cases-simulated test-cases-gpu record-cases
test: test-cases $(if $(HAS_NVCC),test-cases-simulated)
test-gpu: test-cases-gpu

test-cases: all
	$(PYTEST) tests/cases -k test_recorded

test-cases-simulated: all simulated
	$(PYTEST) tests/cases -k test_live

test-cases-gpu: all
	$(PYTEST) --gpu tests/cases

record-cases: all
	NVCC=$(NVCC) PYTHONPATH=tests $(PYTHON) tests/cases/record.py $(BUILD)
	examples/record $(BUILD) $(NVCC) $(FAULT_ARCHITECTURE)
