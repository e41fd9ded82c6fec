# The whole of the proof that docs/accuracy.md describes. `make test` runs a part of it.
.PHONY: accuracy
accuracy:
	scripts/install-packages build test accuracy
	cmake --preset release -DUNSPOOL_TESTS=ON
	cmake --build build -j $(JOBS) --target unspool stepper agreement
	cd tests && python3 -B -m accuracy.stacks --jobs $(JOBS)
	cd tests && python3 -B -m accuracy.rules --jobs $(JOBS)
	cd tests && python3 -B -m accuracy.chains
