.PHONY: bench bench-ptx bench-reports
bench: $(BUILD)/bench/bench
	@$< bench/kernels.ptx

bench-reports: all
	@python3 bench/reports.py $(BUILD)/fpwatch tests/cases/captures/nan_dropped.optimised.fpw

bench-ptx:
	$(NVCC) -arch=sm_90 -ptx bench/kernels.cu -o bench/kernels.ptx

$(BUILD)/bench/bench: $(BUILD)/bench/bench.o $(BUILD)/bench/plain.o $(BUILD)/libengine.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(ENGINE_LIBRARIES) -o $@

# The yardstick is always plain -O2. Where its loops fall in a cache line would change their time by half.
$(BUILD)/bench/plain.o: bench/plain.c bench/plain.h bench/shapes.h
	@mkdir -p $(@D)
	$(CC) -I. $(WARNINGS) -O2 -falign-loops=64 -c $< -o $@
