# Runs each of tests/fuzz/fuzz_*.c, or those in FUZZERS, for FUZZ_SECONDS. An input that fails is
# left in tests/fuzz/findings/, where `make test` replays it: commit it with the fix.
FUZZ_SECONDS ?= 600
FUZZ_SEED ?= 1

.PHONY: fuzz
fuzz:
	scripts/install-packages build test fuzz
	cmake -S . -B build-fuzz -G Ninja -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Fuzz \
	    -DCMAKE_C_FLAGS_FUZZ="-O1 -g -fsanitize=fuzzer-no-link" \
	    -DUNSPOOL_SANITIZE=address,undefined -DUNSPOOL_FUZZ=ON
	cmake --build build-fuzz -j $(JOBS) --target fuzzers
	cd tests && python3 -B -m fuzz.run ../build-fuzz --seconds $(FUZZ_SECONDS) \
	    --seed $(FUZZ_SEED) --jobs $(JOBS) $(FUZZERS)
