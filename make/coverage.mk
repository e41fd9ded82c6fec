# The share of lines that `make test` runs in the folders that read untrusted bytes.
.PHONY: coverage
coverage:
	scripts/install-packages build test
	cmake -S . -B build-coverage -G Ninja -DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=Coverage \
	    -DCMAKE_C_FLAGS_COVERAGE="-O0 -g --coverage -fprofile-update=atomic" -DUNSPOOL_TESTS=ON
	cmake --build build-coverage -j $(JOBS)
	find build-coverage -name '*.gcda' -delete
	$(CTEST) --test-dir build-coverage -E test_install
	scripts/coverage --min 90 build-coverage src/perfdata src/unwind src/arch
