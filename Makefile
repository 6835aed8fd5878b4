ifneq ($(V),1)
MAKEFLAGS += --no-print-directory
.SILENT:
endif
BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra -Wconversion -Werror
# Replay must round every host operation exactly as it is written.
LANGUAGE = -std=c11 -D_GNU_SOURCE -I. -ffp-contract=off -fno-math-errno -pthread

CUDA_ROOT := $(shell scripts/find-cuda)
CUDA_FLAGS = $(if $(CUDA_ROOT),,$(error No headers of CUDA 12.5 or later with CUPTI. Run scripts/setup, or set CUDA_HOME)) \
	-isystem "$(CUDA_ROOT)/include" -isystem "$(CUDA_ROOT)/extras/CUPTI/include" -DBUILD_CUDA_HOME='"$(LAST_TOOLKIT)"'
# Where CUPTI is looked for last. A package must not name a folder that only its build had.
LAST_TOOLKIT ?= $(CUDA_ROOT)
NVCC ?= $(or $(shell command -v nvcc),"$(CUDA_ROOT)/bin/nvcc")
HAS_NVCC = $(shell command -v $(NVCC))

# What scripts/setup fetched because no toolkit has it. fpwatch looks for these in fpwatch-cuda/ beside its library.
FETCHED = $(patsubst .cuda/nvidia/cu13/%,%,$(wildcard $(addprefix .cuda/nvidia/cu13/,bin/nvdisasm lib/libcupti.so.13)))
export PATH := $(PATH):$(CURDIR)/.cuda/nvidia/cu13/bin
FINDS_NVDISASM = $(or $(filter %/nvdisasm,$(FETCHED)),$(shell command -v nvdisasm))
HAS_NVDISASM = $(and $(HAS_NVCC),$(FINDS_NVDISASM))

# These are built once for each instruction set, and chosen at run time.
SIMD_SOURCES = $(wildcard replay/simd/*.c)
SIMD_SETS := portable $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),avx2 avx512)
SIMD_FLAGS_avx2 = -mavx2 -mfma -mf16c -mbmi -mbmi2
SIMD_FLAGS_avx512 = $(SIMD_FLAGS_avx2) -mavx512f -mavx512vl -mavx512bw -mavx512dq

# GCC on x86 clears a struct with a string instruction, which takes longer to start than a lane's step takes to run.
QUICK_CLEARS := $(shell flag=-mstringop-strategy=libcall; $(CC) $$flag -E - </dev/null >/dev/null 2>&1 && echo $$flag)

ENGINE_FOLDERS = base ieee event capture kernel replay scout blame check report engine cli
ENGINE_SOURCES = $(filter-out $(SIMD_SOURCES) cli/main.c,$(wildcard $(ENGINE_FOLDERS:=/*.c) $(ENGINE_FOLDERS:=/*/*.c))) \
	interpose/job.c interpose/options.c cupti/driver.c
ENGINE_OBJECTS = $(ENGINE_SOURCES:%.c=$(BUILD)/%.o) $(foreach set,$(SIMD_SETS),$(SIMD_SOURCES:%.c=$(BUILD)/%.$(set).o))
LIBRARY_SOURCES = $(wildcard interpose/*.c cupti/*.c)
LIBRARY_OBJECTS = $(LIBRARY_SOURCES:%.c=$(BUILD)/preload/%.o)

ENGINE_LIBRARIES = -ldw -lelf -lzstd -llz4 -ljansson -liberty -lmpfr -lm -ldl -pthread
UNIT_OBJECTS = $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/*.c))
SUPPORT_OBJECTS = $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/support/*.c))

.PHONY: all help demo test test-unit test-gpu lint format clean
.DELETE_ON_ERROR:
all: $(BUILD)/libfpwatch.so $(BUILD)/fpwatch $(FETCHED:%=$(BUILD)/fpwatch-cuda/%)

# The table of targets is the manual's.
help:
	awk -F ' *[|] *' '$$2 ~ /^`make/ { gsub(/`|\[|\]\([^)]*\)/, ""); print $$2 "\n    " $$3 ($$4 ? "; needs " $$4 : "") }' docs/development.md
	printf '\n%s\n' 'V=1 shows each command, BUILD=DIR builds elsewhere, and CUDA_HOME chooses the toolkit.'

$(BUILD)/fpwatch-cuda/%: .cuda/nvidia/cu13/%
	@mkdir -p $(@D)
	ln -sfr $< $@

demo: all
	@scripts/demo $(BUILD) $(NVCC)

# The included files add their own prerequisites to `test` and `test-gpu`.
test: test-unit
test-unit: $(BUILD)/unit-tests
	$< --timeout 300

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(SUPPORT_OBJECTS) $(BUILD)/interpose/byte_runs.o $(BUILD)/libengine.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcriterion $(ENGINE_LIBRARIES) -o $@

$(UNIT_OBJECTS): WARNINGS = -Wall -Wextra -Werror

clean:
	rm -rf $(BUILD)

C_FILES := $(shell find $(ENGINE_FOLDERS) interpose cupti include tests bench -name '*.[ch]')
# The acceptance cases are users' programs, as users write them.
PYTHON_FILES := $(shell find python packaging scripts tests bench -name '*.py' -not -path 'tests/acceptance/*/*')
TIDY_STAMPS = $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

# The type, its constants and formats, and libm's functions of it.
empty :=
LONG_FUNCTIONS = a?(sin|cos|tan)h? atan2 exp(2|10|m1)? i?log(2|10|1p|b)? pow sqrt cbrt hypot [lt]gamma erfc? fabs fm(a|ax|in|od) \
	fdim floor ceil trunc l?l?(round|rint) nearbyint remainder ldexp frexp modf scalbn copysign nextafter nan
LONG_DOUBLE = long +double|double +long|LDBL_|strtold|HUGE_VALL|%[-+\#0-9.*]*L[aefgAEFG]|([0-9]\.[0-9]*|[0-9.][ep][-+]?[0-9]+)[lL]\b|(\b|__builtin_)($(subst $(empty) ,|,$(LONG_FUNCTIONS)))l\b

# scripts/setup puts its Python tools there.
lint format test-faults test-faults-gpu bench-reports: export PATH := $(CURDIR)/.venv/bin:$(PATH)
lint:
	@echo clang-format, ruff
	@clang-format --dry-run --Werror $(C_FILES)
	@echo no long double: its width differs between hosts, so use ieee/wide.h
	@! grep -nE '$(LONG_DOUBLE)' $(filter-out tests/% bench/% kernel/math/table_%,$(C_FILES))
	@ruff check $(PYTHON_FILES)
	@ruff format --check $(PYTHON_FILES)
	for folder in $(sort $(dir $(PYTHON_FILES))); do mypy --no-error-summary $$folder || exit; done
	shellcheck packaging/*.bash $$(grep -rl '^#!/bin/sh' .ci scripts tests bench packaging examples)
	mandoc -Tlint -Wwarning man/*
	@$(MAKE) --no-print-directory -k -j$$(nproc) $(TIDY_STAMPS)

format:
	clang-format -i $(C_FILES)
	ruff format $(PYTHON_FILES)

$(BUILD)/tidy/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(CUDA_FLAGS) -DSIMD_SET=portable -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@echo clang-tidy $<
	@clang-tidy --quiet $< -- $(LANGUAGE) $(CUDA_FLAGS) -DSIMD_SET=portable -fno-caret-diagnostics && touch $@

$(BUILD)/fpwatch: $(BUILD)/cli/main.o $(BUILD)/libengine.a
	$(CC) $(CFLAGS) $(LDFLAGS) $(COMMAND_LDFLAGS) $^ $(ENGINE_LIBRARIES) -o $@
	@echo built $@

$(BUILD)/libfpwatch.so: $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,libfpwatch.so,-z,defs,-z,now,-z,nodelete $^ -ldl -pthread -o $@
	@echo built $@

# The preloaded half exports only what it marks.
$(BUILD)/preload/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) $(CUDA_FLAGS) -fPIC -fvisibility=hidden -MMD -MP -c $< -o $@

$(BUILD)/cupti/%.o: LANGUAGE += $(CUDA_FLAGS)
$(BUILD)/engine/%.o $(BUILD)/cli/%.o: LANGUAGE += $(CUDA_FLAGS)

# The simulated GPU links them into a shared library.
$(ENGINE_OBJECTS): LANGUAGE += -fPIC -fno-semantic-interposition $(QUICK_CLEARS)
$(BUILD)/libengine.a: $(ENGINE_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -MMD -MP -c $< -o $@

define SIMD_RULE
$(BUILD)/%.$(1).o: %.c
	@mkdir -p $$(@D)
	$$(CC) $$(LANGUAGE) $$(WARNINGS) $$(CFLAGS:-O2=-O3) $$(SIMD_FLAGS_$(1)) -DSIMD_SET=$(1) -MMD -MP -c $$< -o $$@
endef
$(foreach set,$(SIMD_SETS),$(eval $(call SIMD_RULE,$(set))))

include $(wildcard tests/*/*.mk bench/*.mk) packaging/packaging.mk
-include $(shell find $(BUILD) -name conda -prune -o -type f -name "*.d" -print 2>/dev/null)
