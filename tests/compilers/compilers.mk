# Correct programs from each compiler, watched on a GPU. A compiler that is not installed is left out, with a line.
COMPILED = $(BUILD)/compilers
WATCH = tests/support/watch.py $(BUILD)/fpwatch
FEATURE_BUILDS = optimised debug fast linked machine
FEATURE_FLAGS_optimised = -arch=sm_90 -O3
FEATURE_FLAGS_debug = -arch=sm_90 -G
FEATURE_FLAGS_fast = -arch=sm_90 -use_fast_math
FEATURE_FLAGS_linked = -arch=sm_90 -rdc=true
FEATURE_FLAGS_machine = -gencode arch=compute_90,code=sm_90
OFFLOAD_FLAGS = -O2 -fopenacc -foffload=nvptx-none -foffload-options=nvptx-none=-misa=sm_80 \
	-fcf-protection=none -fno-stack-protector -no-pie

.PHONY: test-compilers-gpu test-machine-code test-scouts-assemble test-training-gpu
test: $(if $(FINDS_NVDISASM),test-machine-code)
test-gpu: test-compilers-gpu test-scouts-assemble

# A miscompiled kernel's machine code agrees with the GPU, so those cases are left out.
test-machine-code: all
	python3 tests/compilers/both_front_ends.py $(BUILD)/fpwatch \
		$(filter-out %.debug.fpw tests/cases/captures/wrong_result.%,$(wildcard tests/cases/captures/*.fpw))

# Replay reads PTX more leniently than the assembler does.
test-scouts-assemble: $(BUILD)/unit-tests
	rm -rf $(COMPILED)/scouts && mkdir -p $(COMPILED)/scouts
	FPWATCH_TEST_SCOUTS=$(COMPILED)/scouts $< --filter 'scout/*'
	for scout in $(COMPILED)/scouts/*.ptx; do $(NVCC) -arch=sm_90 -cubin $$scout -o $(COMPILED)/scout.cubin || exit; done

# Needs PyTorch and torchvision. Launches of the libraries' newest kernels stay unchecked.
test-training-gpu: all
	for model in transformer resnet; do for type in fp32 bf16; do \
		tests/support/watch.py --quiet --share 80 $(BUILD)/fpwatch python3 tests/compilers/training_step.py $$model $$type || exit; \
	done; done

test-compilers-gpu: all $(FEATURE_BUILDS:%=$(COMPILED)/features.%) $(COMPILED)/launch
	for build in $(FEATURE_BUILDS); do $(WATCH) $(COMPILED)/features.$$build || exit; done
	$(WATCH) $(COMPILED)/launch tests/compilers/headerless.cu
	if $(MAKE) -s $(COMPILED)/clang.ptx; then $(WATCH) $(COMPILED)/launch $(COMPILED)/clang.ptx; \
	else echo "left out: clang"; fi
	if $(MAKE) -s $(COMPILED)/offload; then $(WATCH) $(COMPILED)/offload; else echo "left out: GCC's offloading"; fi
	if python3 -c 'import triton, torch'; then $(WATCH) python3 tests/compilers/triton_kernels.py; \
	else echo "left out: Triton"; fi

$(COMPILED)/features.%: tests/compilers/features.cu
	@mkdir -p $(@D)
	$(NVCC) $(FEATURE_FLAGS_$*) $< -o $@

$(COMPILED)/launch: tests/compilers/launch.cu
	@mkdir -p $(@D)
	$(NVCC) -std=c++17 $< -lnvrtc -o $@

$(COMPILED)/clang.ptx: tests/compilers/headerless.cu
	clang -x cuda --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib -Wno-unknown-cuda-version \
		-Xclang -target-feature -Xclang +ptx70 -O2 -S $< -o $@

$(COMPILED)/offload: tests/compilers/offload.c
	gcc $(OFFLOAD_FLAGS) $< -o $@
