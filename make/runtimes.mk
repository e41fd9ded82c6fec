# Records every supported version of Python, Java and node. It needs micromamba, and root for BPF.
.PHONY: test-runtimes
test-runtimes:
	scripts/install-packages build test
	$(MAKE) all
	cd tests && python3 -B -m unittest -v runtimes.test_versions
