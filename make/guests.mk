# Records on Debian's own kernels for other CPUs, in qemu-system. See docs/recording.md.
.PHONY: test-guests
test-guests:
	scripts/install-packages build guests
	$(MAKE) all
	cd tests && JOBS=$(JOBS) python3 -B -m guests.run $(GUEST_TESTS)
