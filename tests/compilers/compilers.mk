# Correct programs from each compiler. A compiler that is not installed is skipped, with a line.
COMPILED = $(BUILD)/compilers

.PHONY: test-compilers test-compilers-gpu test-machine-code test-scouts-assemble test-training-gpu
test: $(if $(HAS_NVDISASM),test-compilers) $(if $(FINDS_NVDISASM),test-machine-code)
test-gpu: test-compilers-gpu test-scouts-assemble

test-machine-code: all
	$(PYTEST) tests/compilers/test_front_ends.py

# Replay reads PTX more leniently than the assembler does.
test-scouts-assemble: $(BUILD)/unit-tests
	rm -rf $(COMPILED)/scouts && mkdir -p $(COMPILED)/scouts
	FPWATCH_TEST_SCOUTS=$(COMPILED)/scouts $< --filter 'scout/*'
	for scout in $(COMPILED)/scouts/*.ptx; do $(NVCC) -arch=sm_90 -cubin $$scout -o $(COMPILED)/scout.cubin || exit; done

# Needs PyTorch and torchvision.
test-training-gpu: all
	$(PYTEST) --gpu tests/compilers/test_training.py

test-compilers: all simulated
	$(PYTEST) tests/compilers/test_compilers.py

test-compilers-gpu: all
	$(PYTEST) --gpu tests/compilers/test_compilers.py
