# All but `unit` need root: they install what is missing, and the lab makes network namespaces.
.PHONY: unit demo playground test test-sanitized test-installed test-faults test-node bench lint build build-sanitized packages lab

JOBS := $(shell nproc)

demo: lab
	$(MAKE) build TARGET=patroni-hush
	test/demo

playground: lab
	$(MAKE) build TARGET=patroni-hush
	test/playground

unit:
	test -f build/CMakeCache.txt || cmake -B build -G Ninja
	cmake --build build -j $(JOBS)
	ctest --test-dir build --output-on-failure --no-tests=error -j $(JOBS) -L unit

test: lab build
	$(MAKE) unit
	ctest --test-dir build --verbose --no-tests=error -L '^lab$$'

# The unit tests, a short run of each fuzzer and a lab cluster, under ASan and UBSan.
test-sanitized: lab build-sanitized
	ctest --test-dir build-sanitized --output-on-failure --no-tests=error -j $(JOBS) -L '^(unit|fuzz)$$' -E 'Mutant|Simulation'
	ctest --test-dir build-sanitized --verbose --no-tests=error -L '^lab-sanitized$$'

# A cluster with the .deb, and one with a build from a fresh clone.
test-installed: lab build
	scripts/test-installed.sh

# Every fault, every Patroni version, the soak, and a minute of each fuzzer.
test-faults: export LAB_MORE_PATRONI := 3.3.11 4.0.11
test-faults: lab build build-sanitized
	ctest --test-dir build --verbose --no-tests=error -L '^lab-faults$$'
	ctest --test-dir build-sanitized --output-on-failure --no-tests=error -j $(JOBS) -L '^fuzz-long$$'

# A real kubelet in a QEMU guest runs the built image. docs/testing.md lists what else it needs.
test-node: lab
	test/node/prepare.sh build/node
	.lab/venv/bin/pytest -v test/node

# Rewrites the figures in docs/performance.md.
bench: lab
	$(MAKE) build TARGET=patroni-hush
	cd test && ../.lab/venv/bin/python -m bench

lint: lab
	scripts/lint.sh

build: packages
	test -f build/CMakeCache.txt || cmake -B build -G Ninja
	cmake --build build -j $(JOBS) $(if $(TARGET),--target $(TARGET))

build-sanitized: packages
	cmake -B build-sanitized -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_COMPILER=clang++-19 \
	  -DHUSH_SANITIZE=address,undefined,fuzzer-no-link
	cmake --build build-sanitized -j $(JOBS)

packages:
	scripts/install-packages.sh

lab: packages
	scripts/install-lab.sh
