VERSION := $(shell sed -n 's/.*define FPWATCH_VERSION "\(.*\)"/\1/p' report/report.h)
INSTALLED = $(DESTDIR)$(PREFIX)

.PHONY: install deb conda wheel dist test-package
install: all
	install -D -m 755 $(BUILD)/fpwatch "$(INSTALLED)/bin/fpwatch"
	install -D -m 644 $(BUILD)/libfpwatch.so "$(INSTALLED)/lib/libfpwatch.so"
	install -D -m 644 include/fpwatch.h "$(INSTALLED)/include/fpwatch.h"
	install -D -m 644 -t "$(INSTALLED)/share/man/man1" man/*.1
	install -D -m 644 -t "$(INSTALLED)/share/man/man7" man/*.7
	install -D -m 644 packaging/fpwatch.bash "$(INSTALLED)/share/bash-completion/completions/fpwatch"
	install -D -m 644 LICENSE "$(INSTALLED)/share/doc/fpwatch/copyright"
	install -D -m 644 -t "$(INSTALLED)/share/doc/fpwatch/examples" examples/*.cu examples/*.fpw
	for file in $(FETCHED); do install -D $(BUILD)/fpwatch-cuda/$$file "$(INSTALLED)/lib/fpwatch-cuda/$$file" || exit; done

# NVIDIA's files stay out of a package, which may be passed on.
deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) -s install DESTDIR=$(BUILD)/deb/debian/fpwatch PREFIX=/usr FETCHED=
	packaging/make-deb $(BUILD)/deb $(VERSION)

conda:
	FPWATCH_VERSION=$(VERSION) rattler-build build --recipe packaging/conda --channel conda-forge --output-dir $(BUILD)/conda

wheel:
	.venv/bin/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir $(BUILD) .

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=fpwatch-$(VERSION)/ -o $(BUILD)/fpwatch-$(VERSION).tar.gz HEAD

test-package: all $(FAULTS)/driver_program simulated
	CUDA_HOME="$(CUDA_ROOT)" packaging/test $(FAULTS)
