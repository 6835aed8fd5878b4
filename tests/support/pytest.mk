# pytest builds the programs that it runs, under $(BUILD)/programs. SLOW=1 tries the tests marked `real` without a GPU.
PYTHON ?= $(firstword $(wildcard .venv/bin/python3) python3)
PYTEST = NVCC=$(NVCC) $(PYTHON) -m pytest -q -n $$(nproc) --maxprocesses 8 --build=$(BUILD) \
	$(if $(SLOW),--slow)
