.PHONY: bench-page
bench-page: all
	cd tests && python3 -B -m scale.page
