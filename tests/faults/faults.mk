# Whole programs under the preload: on the simulated GPU in `make test`, and on the real one in `make test-gpu`.
FAULTS = $(BUILD)/faults
# nvcc's own -arch=native would leave out the PTX.
FAULT_ARCHITECTURE ?= sm_$(shell nvidia-smi -i 0 --query-gpu=compute_cap --format=csv,noheader | tr -d .)

.PHONY: test-faults test-faults-gpu
test: test-faults
test-gpu: test-faults-gpu

test-faults: all simulated
	$(PYTEST) tests/faults

test-faults-gpu: all
	$(PYTEST) --gpu tests/faults

# For `make test-package`.
$(FAULTS)/driver_program: tests/faults/driver_program.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -g $(CUDA_FLAGS) $< -ldl -o $@
