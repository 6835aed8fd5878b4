# Architectures that no GPU is at hand for. TOOLKITS lists nvcc's to try besides the usual one.
TARGETS = $(BUILD)/targets
TARGET_TOOLS = all simulated $(BUILD)/conformance $(BUILD)/random/kernels $(BUILD)/routines/check

.PHONY: test-targets test-toolkits target-table test-vectors
test: $(if $(HAS_NVDISASM),test-targets)

test-targets: $(TARGET_TOOLS)
	$(PYTEST) tests/targets --ignore tests/targets/test_toolkits.py

test-toolkits: $(TARGET_TOOLS)
	PATH="$(CURDIR)/.venv/bin:$$PATH" scripts/fetch-toolkits $(BUILD)/toolkits
	$(PYTEST) tests/targets/test_toolkits.py

target-table: $(TARGET_TOOLS)
	PYTHONPATH=tests $(PYTHON) tests/targets/table.py $(BUILD) $(NVCC) $(TOOLKITS)

# VECTORS is the folder model_validation of a checkout of MATLAB-tensor-core. Nobody has published results of sm_120.
RECORDED_UNITS = 80:A100 86:A2 89:Ada 89:L40S 90:H100 90:H200 100:B200
test-vectors: $(TARGETS)/vectors $(foreach unit,$(RECORDED_UNITS),$(TARGETS)/dot.$(firstword $(subst :, ,$(unit))).cubin)
	$(if $(VECTORS),,$(error Set VECTORS; see docs/machine-code.md))
	status=0; for unit in $(RECORDED_UNITS); do \
		$< $(TARGETS)/dot.$${unit%:*}.cubin "$(VECTORS)" $${unit#*:} || status=1; done; exit $$status

$(TARGETS)/dot.%.cubin: tests/targets/dot.cu
	@mkdir -p $(@D)
	$(NVCC) -arch=sm_$* -cubin $< -o $@

$(TARGETS)/vectors: $(BUILD)/tests/targets/vectors.o $(SUPPORT_OBJECTS) $(BUILD)/libengine.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(ENGINE_LIBRARIES) -o $@
