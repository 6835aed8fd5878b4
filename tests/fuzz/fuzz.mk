# libFuzzer targets, in a build of their own. Unless FUZZ_FLAGS says otherwise, each makes the same short run.
FUZZERS = $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ = $(BUILD)/fuzz
FUZZ_FLAGS ?= -seed=1 -runs=$(or $(FUZZ_RUNS_$*),20000)
FUZZ_RUNS_capture = 2000
FUZZ_RUNS_compiled = 5000
FUZZ_RUNS_digests = 5000
FUZZ_RUNS_ptx = 5000
FUZZ_RUNS_sass = 5000
FUZZ_CFLAGS = -O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all

COMPILED_CASES = $(if $(HAS_NVCC),clean_orders integer_fault nan_dropped race wrong_result)
SEEDS_ptx = $(wildcard tests/*/*.ptx bench/*.ptx) $(COMPILED_CASES:%=$(FUZZ)/seed/%.ptx)
SEEDS_compiled = $(wildcard tests/fuzz/seeds/*.txt)
SEEDS_digests = $(wildcard tests/released/*/*.digests)
SEEDS_image = $(wildcard tests/images/*bin)
SEEDS_sass = $(FUZZ)/listings/fpwatch/*.sass
LISTED_CASES = clean_orders clean_reductions inf_born integer_fault race
SEEDS_report = $(FUZZ)/seed/report.json
SEEDS_capture = $(shell find examples tests -name '*.fpw' -size -32k)

.PHONY: fuzz fuzz-build
fuzz: $(FUZZERS:%=fuzz-%)

fuzz-build:
	@$(MAKE) -s -j$$(nproc) BUILD=$(FUZZ) CC=clang CFLAGS='$(FUZZ_CFLAGS)' $(FUZZERS:%=$(FUZZ)/%-fuzzer)

fuzz-ptx: $(SEEDS_ptx)
$(FUZZ)/seed/%.ptx: tests/cases/%.cu
	@mkdir -p $(@D)
	$(NVCC) -arch=sm_90 -std=c++17 -lineinfo -ptx $< -o $@

fuzz-report: $(SEEDS_report)
$(SEEDS_report): $(BUILD)/fpwatch
	$< replay --out $(@D) examples/minimum.fpw 2>/dev/null

# The cache of disassemblies holds a listing of each kernel, after a checksum.
fuzz-sass: $(FUZZ)/listings
$(FUZZ)/listings: | $(BUILD)/fpwatch
	mkdir -p $@
	XDG_CACHE_HOME=$@ $(BUILD)/fpwatch replay --sass $(LISTED_CASES:%=tests/cases/captures/%.optimised.fpw) 2>/dev/null
	sed -i 1d $(SEEDS_sass)

fuzz-%: fuzz-build
	@mkdir -p $(FUZZ)/corpus/$*
	@$(if $(SEEDS_$*),cp --parents $(SEEDS_$*) $(FUZZ)/corpus/$*)
	$(FUZZ)/$*-fuzzer $(FUZZ_FLAGS) -verbosity=0 -print_final_stats=1 -max_len=32768 -timeout=120 -rss_limit_mb=4096 \
		-artifact_prefix=$(FUZZ)/ $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) $(FUZZ)/corpus/$*

.PRECIOUS: $(BUILD)/%.o
$(BUILD)/%-fuzzer: $(BUILD)/tests/fuzz/%.o $(BUILD)/libengine.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer $^ $(ENGINE_LIBRARIES) -o $@
