# Math functions as single sites: the table that recognises them, and its test. Both need nvcc, and no GPU.
ROUTINES = $(BUILD)/routines
ROUTINE_FLAGS_optimised = -lineinfo
ROUTINE_FLAGS_flushing = -lineinfo -ftz=true -prec-div=false -prec-sqrt=false
ROUTINE_FLAGS_debug = -G

.PHONY: test-routines routine-table
test: $(if $(HAS_NVCC),test-routines)

test-routines: $(ROUTINES)/check $(foreach flags,optimised flushing debug,$(ROUTINES)/among.$(flags).ptx) \
	$(if $(HAS_NVDISASM),$(ROUTINES)/among.optimised.cubin $(ROUTINES)/among.flushing.cubin)
	$^

# The tables in the repository also need TOOLKITS; see docs/arithmetic.md.
routine-table: $(ROUTINES)/derive
	PYTHONPATH=tests $(PYTHON) tests/targets/math_tables.py $(BUILD) $(NVCC) $(TOOLKITS)

$(ROUTINES)/%.cubin: $(ROUTINES)/%.ptx
	$(NVCC) -arch=sm_90 -cubin $(ROUTINE_FLAGS_$(subst .,,$(suffix $*))) $< -o $@

.SECONDEXPANSION:
$(ROUTINES)/%.ptx: tests/routines/$$(basename $$*).cu tests/routines/functions.cuh
	@mkdir -p $(@D)
	$(NVCC) -arch=sm_90 -ptx $(ROUTINE_FLAGS_$(subst .,,$(suffix $*))) $< -o $@

$(ROUTINES)/check $(ROUTINES)/derive: $(ROUTINES)/%: $(BUILD)/tests/routines/%.o $(SUPPORT_OBJECTS) $(BUILD)/libengine.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(ENGINE_LIBRARIES) -o $@
