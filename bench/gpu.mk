.PHONY: bench-gpu bench-training bench-recording bench-stale
bench-gpu: all $(BUILD)/bench-gpu
	python3 bench/gpu/run.py $(BUILD)

$(BUILD)/bench-gpu: bench/gpu/programs.cu bench/gpu/short.cuh
	$(NVCC) -arch=$(FAULT_ARCHITECTURE) -O2 -lineinfo $< -o $@

bench-training: all
	python3 bench/gpu/first_step.py $(BUILD)
	python3 bench/gpu/training.py $(BUILD)

bench-recording: all
	python3 bench/gpu/recording.py $(BUILD)

bench-stale: all
	python3 bench/gpu/stale.py $(BUILD)
