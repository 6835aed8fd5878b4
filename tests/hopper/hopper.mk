HOPPER_RECORDING = tests/hopper/recorded.txt
HOPPER_CUBIN = $(BUILD)/hopper.cubin

.PHONY: test-hopper test-hopper-gpu record-hopper
test: test-hopper
test-gpu: test-hopper-gpu

test-hopper: $(BUILD)/hopper $(if $(HAS_NVDISASM),$(HOPPER_CUBIN))
	$< check $(HOPPER_RECORDING) $(word 2,$^)
test-hopper-gpu: $(BUILD)/hopper $(HOPPER_CUBIN)
	$< gpu $(HOPPER_CUBIN)
record-hopper: $(BUILD)/hopper $(HOPPER_CUBIN)
	$< record $(HOPPER_RECORDING) $(HOPPER_CUBIN)

$(HOPPER_CUBIN): $(wildcard tests/hopper/*.[ch]) | $(BUILD)/hopper
	$(BUILD)/hopper write >$(BUILD)/hopper.ptx
	$(NVCC) -arch=sm_90a -cubin $(BUILD)/hopper.ptx -o $@

$(BUILD)/hopper: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/hopper/*.c)) $(SUPPORT_OBJECTS) $(BUILD)/libengine.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(ENGINE_LIBRARIES) -o $@
