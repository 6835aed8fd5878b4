# A GPU made of replay: a driver, CUPTI and a runtime, which a program finds through LD_LIBRARY_PATH=$(SIMULATED).
SIMULATED = $(BUILD)/simulated
SIMULATED_VERSION := $(if $(CUDA_ROOT),$(shell awk '$$2 == "CUDA_VERSION" { print int($$3 / 1000) }' "$(CUDA_ROOT)/include/cuda.h"))
SIMULATED_DRIVER = $(SIMULATED)/libcuda.so.1
SIMULATED_CUPTI = $(SIMULATED)/libcupti.so.$(SIMULATED_VERSION)
SIMULATED_RUNTIME = $(SIMULATED)/libcudart.so.$(SIMULATED_VERSION)
SIMULATED_LIBRARIES = $(SIMULATED_DRIVER) $(SIMULATED_CUPTI) $(SIMULATED_RUNTIME)
SIMULATED_PER_THREAD = $(BUILD)/tests/simulated/runtime_work.per_thread.o
SIMULATED_OBJECTS = $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/simulated/*.c) tests/support/tensor_maps.c) $(SIMULATED_PER_THREAD)
SIMULATED_RUNTIME_OBJECTS = $(filter $(BUILD)/tests/simulated/runtime%,$(SIMULATED_OBJECTS))
SIMULATED_CUPTI_OBJECTS = $(filter $(BUILD)/tests/simulated/cupti%,$(SIMULATED_OBJECTS))

.PHONY: simulated test-simulated
test: $(if $(HAS_NVCC),test-simulated)
simulated: $(SIMULATED_LIBRARIES)

test-simulated: all simulated
	$(PYTEST) tests/simulated

# fpwatch reads the runtime's calls from the stack, and listens at vfprintf, which a fortified build would not call.
$(SIMULATED_OBJECTS): LANGUAGE += $(CUDA_FLAGS) -fPIC -fno-optimize-sibling-calls -U_FORTIFY_SOURCE

$(SIMULATED_PER_THREAD): tests/simulated/runtime_work.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -DCUDA_API_PER_THREAD_DEFAULT_STREAM -MMD -MP -c $< -o $@

# nvcc's programs ask for symbols of a version that is the library's name. The link without a number is for -l.
define LINK_SIMULATED
	@mkdir -p $(@D)
	echo '$(@F) { global: cu[A-Z]*; cuda*; cupti*; __cuda*; simulated_*; local: *; };' >$@.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),--version-script,$@.map,-Bsymbolic,-z,defs,-z,nodelete \
		-Wl,-rpath,'$$ORIGIN' $^ $(1) -o $@
	ln -sf $(@F) $(basename $@)
endef

$(SIMULATED_DRIVER): $(filter-out $(SIMULATED_RUNTIME_OBJECTS) $(SIMULATED_CUPTI_OBJECTS),$(SIMULATED_OBJECTS)) $(BUILD)/libengine.a
	$(call LINK_SIMULATED,-Xlinker --as-needed $(ENGINE_LIBRARIES))
$(SIMULATED_CUPTI): $(SIMULATED_CUPTI_OBJECTS) $(SIMULATED_DRIVER)
	$(call LINK_SIMULATED)
$(SIMULATED_RUNTIME): $(SIMULATED_RUNTIME_OBJECTS) $(SIMULATED_DRIVER)
	$(call LINK_SIMULATED,-ldl -pthread)
