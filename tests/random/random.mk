RANDOM = $(BUILD)/random
RANDOM_RECORDING = tests/random/recorded.txt

.PHONY: test-random test-random-gpu record-random
test: test-random
test-gpu: test-random-gpu

test-random: $(RANDOM)/kernels $(RANDOM)/1000.ptx $(if $(HAS_NVDISASM),$(RANDOM)/100.cubin)
	for code in $(filter-out $<,$^); do $< check $$code $(RANDOM_RECORDING) || exit; done
# ptxas 13.0 miscompiles 13 of the kernels when it optimises, so their PTX is held to a literal translation.
test-random-gpu: all $(RANDOM)/kernels $(RANDOM)/1000.literal.fatbin $(RANDOM)/100.cubin
	$(PYTEST) --gpu tests/random
	$(RANDOM)/kernels twins $(RANDOM)/100.cubin $(RANDOM_RECORDING)
# Where optimising changes a kernel's output, the assembler is at fault, and the kernel gets a line for each build.
record-random: $(RANDOM)/kernels $(RANDOM)/1000.fatbin $(RANDOM)/1000.literal.fatbin
	$< record $(RANDOM)/1000.fatbin $(RANDOM)/optimised.txt
	$< record $(RANDOM)/1000.literal.fatbin $(RANDOM)/literal.txt
	awk '!seen[$$0]++' $(RANDOM)/optimised.txt $(RANDOM)/literal.txt >$(RANDOM_RECORDING)

.PRECIOUS: $(RANDOM)/%.ptx
$(RANDOM)/%.ptx: tests/random/generate.c | $(RANDOM)/kernels
	$(RANDOM)/kernels write $* >$@
$(RANDOM)/%.fatbin: $(RANDOM)/%.ptx
	$(NVCC) -arch=sm_90 -fatbin $< -o $@
$(RANDOM)/%.literal.fatbin: $(RANDOM)/%.ptx
	$(NVCC) -arch=sm_90 -fatbin -Xptxas -O0 -Xfatbin -compress-all $< -o $@
$(RANDOM)/%.cubin: $(RANDOM)/%.ptx
	$(NVCC) -arch=sm_90 -cubin $< -o $@

$(RANDOM)/kernels: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/random/*.c)) $(SUPPORT_OBJECTS) $(BUILD)/libengine.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(ENGINE_LIBRARIES) -o $@
