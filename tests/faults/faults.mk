# Whole programs under the preload: on the simulated GPU in `make test`, and on the real one in `make test-gpu`.
FAULTS = $(BUILD)/faults
# nvcc's own -arch=native would leave out the PTX.
FAULT_ARCHITECTURE ?= sm_$(shell nvidia-smi -i 0 --query-gpu=compute_cap --format=csv,noheader | tr -d .)

.PHONY: test-faults test-faults-gpu
test: test-faults
test-gpu: test-faults-gpu

PYTEST = python3 -m pytest -q -p no:cacheprovider -n $$(nproc) --maxprocesses 8 tests/faults --build=$(BUILD)
FAULTS_SIMULATED = $(addprefix $(FAULTS)/simulated/,runtime stories graphs hazards)
test-faults: all simulated $(addprefix $(FAULTS)/driver_program,.so _ptsz) $(FAULTS)/driver_program $(if $(HAS_NVCC),$(FAULTS_SIMULATED))
	$(PYTEST)

FAULTS_ON_GPU = $(addprefix $(FAULTS)/,driver_program driver_program_ptsz smallest.fatbin runtime runtime_shared runtime_linked stories graphs hazards driver_program.so)
test-faults-gpu: all $(FAULTS_ON_GPU)
	$(PYTEST) --gpu

$(FAULTS)/simulated/stories: FAULT_FLAGS = -std=c++17 -I.
$(FAULTS)/simulated/runtime $(FAULTS)/simulated/graphs: FAULT_FLAGS = -g -lineinfo
$(FAULTS)/simulated/hazards $(FAULTS)/hazards: FAULT_FLAGS = -lineinfo -I"$(CUDA_ROOT)/extras/CUPTI/include"
$(FAULTS)/simulated/%: tests/faults/%.cu
	@mkdir -p $(@D)
	$(NVCC) -arch=sm_90 -cudart shared $(FAULT_FLAGS) $< -o $@

$(FAULTS)/driver_program_ptsz: FAULT_FLAGS = -DCUDA_API_PER_THREAD_DEFAULT_STREAM
$(FAULTS)/driver_program.so: FAULT_FLAGS = -shared -fPIC
$(FAULTS)/driver_program $(FAULTS)/driver_program_ptsz $(FAULTS)/driver_program.so: tests/faults/driver_program.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -g $(CUDA_FLAGS) $(FAULT_FLAGS) $< -ldl -o $@

$(FAULTS)/smallest.fatbin: tests/faults/smallest.ptx
	@mkdir -p $(@D)
	$(NVCC) -arch=$(FAULT_ARCHITECTURE) -fatbin $< -o $@

$(FAULTS)/runtime_shared: FAULT_FLAGS = -cudart shared -default-stream per-thread -Xlinker -rpath="$(CUDA_ROOT)/lib64"
$(FAULTS)/runtime_linked: FAULT_FLAGS = -rdc=true -O2
$(FAULTS)/runtime $(FAULTS)/runtime_shared $(FAULTS)/runtime_linked: tests/faults/runtime.cu
	@mkdir -p $(@D)
	$(NVCC) -arch=$(FAULT_ARCHITECTURE) -g -lineinfo $(FAULT_FLAGS) $< -o $@

$(FAULTS)/stories: tests/faults/stories.cu include/fpwatch.h
	@mkdir -p $(@D)
	$(NVCC) -arch=$(FAULT_ARCHITECTURE) -std=c++17 -I. $< -o $@

$(FAULTS)/graphs: tests/faults/graphs.cu
	@mkdir -p $(@D)
	$(NVCC) -arch=$(FAULT_ARCHITECTURE) -g -lineinfo $< -o $@

$(FAULTS)/hazards: tests/faults/hazards.cu
	@mkdir -p $(@D)
	$(NVCC) -arch=$(FAULT_ARCHITECTURE) $(FAULT_FLAGS) $< -o $@
