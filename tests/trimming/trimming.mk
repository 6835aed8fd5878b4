# Captures hold only what their findings need, and still show them.
.PHONY: test-trimming
test: test-trimming

test-trimming: all $(BUILD)/record-again
	$(PYTEST) tests/trimming

$(BUILD)/record-again: $(BUILD)/tests/trimming/record_again.o $(BUILD)/libengine.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(ENGINE_LIBRARIES) -o $@
