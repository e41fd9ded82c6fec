# The tests that need today's perf and compilers, which scripts/testing-root takes from Debian testing.
.PHONY: test-current
test-current:
	scripts/install-packages build test current
	$(MAKE) all
	cmake --preset release -DUNSPOOL_TESTS=ON
	cmake --build build --target stepper
	cd tests && python3 -B -m unittest -v $(subst /,.,$(patsubst tests/%.py,%,$(wildcard tests/current/test_*.py)))

# The README's two commands on Debian testing, with that system's compiler and libraries.
.PHONY: test-on-testing
test-on-testing:
	scripts/on-testing make demo test JOBS=$(JOBS)
