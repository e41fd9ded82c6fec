# A thin front for CMake. Further targets live in make/*.mk.
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CTEST = ctest --output-on-failure --no-tests=error -j $(JOBS)

.PHONY: all install test test-sanitize test-threads lint format clean
all:
	cmake --preset release -DCMAKE_INSTALL_PREFIX=$(PREFIX)
	cmake --build build -j $(JOBS)

install: all
	DESTDIR=$(DESTDIR) cmake --install build

test:
	scripts/install-packages build test
	cmake --preset release -DUNSPOOL_TESTS=ON
	cmake --build build -j $(JOBS)
	$(CTEST) --test-dir build

test-sanitize:
	cmake --preset sanitize
	cmake --build build-sanitize -j $(JOBS)
	$(CTEST) --test-dir build-sanitize

test-threads:
	cmake --preset threads
	cmake --build build-threads -j $(JOBS) --target unspool
	$(CTEST) --test-dir build-threads -R 'e2e.test_(jobs|recorder_threads)'

lint:
	scripts/lint

format:
	git ls-files -co --exclude-standard '*.[ch]' | xargs clang-format -i

clean:
	rm -rf build build-*

include $(wildcard make/*.mk)
