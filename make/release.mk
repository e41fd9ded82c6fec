# What users take away: the demo, a Debian package, and one static file to copy onto a board.
.PHONY: demo package static abi-baseline
demo:
	scripts/install-packages build
	$(MAKE) all
	scripts/demo

package: all
	scripts/install-packages package
	cd build && cpack

static:
	scripts/install-packages build package
	cmake -S . -B build-static -G Ninja -DUNSPOOL_STATIC=ON -DUNSPOOL_ARCHIVES=OFF
	cmake --build build-static -j $(JOBS) --target unspool

# Only after adding to the public interface; the tests refuse any other change to it.
abi-baseline: all
	for name in libunspool libunspool-unwind; do \
	    abidw --headers-dir include/unspool --drop-private-types --exported-interfaces-only \
	        --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed \
	        build/$$name.so | sed "s|$(CURDIR)/||" > tests/abi/$$name.abi || exit 1; \
	done
