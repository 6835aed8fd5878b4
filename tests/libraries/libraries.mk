# Every device algorithm of CUB and Thrust: how many of their kernels can be replayed, and on a GPU, that they are clean.
.PHONY: test-libraries test-libraries-gpu
test-gpu: test-libraries-gpu

# Needs no GPU, but compiles for minutes.
test-libraries: all
	$(PYTEST) --slow tests/libraries -k test_kernels_can_be_replayed

test-libraries-gpu: all
	$(PYTEST) --gpu tests/libraries
