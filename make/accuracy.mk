# The whole of the proof that docs/accuracy.md describes. `make test` runs a part of it.
# BUILDS is how many to step, drawn afresh each day, or "all".
BUILDS ?= 150

.PHONY: accuracy
accuracy:
	scripts/install-packages build test accuracy
	cmake --preset release -DUNSPOOL_TESTS=ON
	cmake --build build -j $(JOBS) --target unspool stepper agreement
	cd tests && python3 -B -m accuracy.stacks --jobs $(JOBS) \
		$(if $(filter all,$(BUILDS)),,--sample $(BUILDS) --seed $$(date +%Y%m%d))
	cd tests && python3 -B -m accuracy.rules --jobs $(JOBS)
	cd tests && python3 -B -m accuracy.chains
