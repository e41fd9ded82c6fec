# RECORDINGS=DIR measures the *.data there instead of recording the workloads of bench/.
.PHONY: bench
bench:
	scripts/install-packages build bench
	$(MAKE) all
	bench/read.py $(if $(RECORDINGS),--recordings $(RECORDINGS)) $(if $(SCALE),--scale $(SCALE))
	bench/views.py
	bench/growth.py
	cmake --build build --target bench_unwind_self
	build/bench_unwind_self
	bench/record.py
	bench/agent.py
	bench/stitch.py
	bench/languages.py

# The agent on a whole emulated machine, through PROCESSES short processes (100,000).
.PHONY: bench-soak
bench-soak:
	scripts/install-packages build guests
	$(MAKE) all
	cd tests && python3 -B -m scale.soak $(if $(PROCESSES),--processes $(PROCESSES))
