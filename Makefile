# Each target first installs what it needs and the system lacks, which takes root. So does the lab, which makes
# network namespaces. test/README.md describes the targets.
.PHONY: demo playground unit test test-more test-sanitized test-installed test-all test-faults test-commands \
  test-citus test-operators test-newest-postgres test-arm64 test-debian-13 test-node bench lint dist build \
  build-sanitized lab

export JOBS ?= $(shell nproc)
# So that all build folders share the compiler cache.
export CCACHE_BASEDIR := $(CURDIR)
NATIVE := $(shell dpkg --print-architecture 2>/dev/null)
ARCH := $(NATIVE)

# Groups of scripts/packages.txt. Each recipe names all of its own in its first line, so that nothing is changed on a
# system that lacks one.
NEED := @scripts/install-packages.sh
BUILD := build libraries
TESTS := $(BUILD) unit lab test
SMALL_LAB := @scripts/install-lab.sh kubernetes venv patroni-4.1.6
MAKEFLAGS += --no-print-directory

# test/targets reads these commands, and fails if some test is run by none of them.
PYTEST := .lab/venv/bin/pytest
CTEST := ctest --output-on-failure --no-tests=error -j $(JOBS)
EVEN_SLOW := -m 'slow or not slow'
CITUS := test/e2e/faults/rows/test_citus.py
# Each promise and each command, once.
CORE := test/targets $(addprefix test/e2e/,stories agent/test_confinement.py \
  faults/rows/test_patience.py faults/rows/test_settings.py \
  install/test_command.py install/test_ready.py install/test_slices.py rollout/test_one_cluster.py \
  tools/test_churn.py tools/test_diagnosis.py tools/test_preflight.py)

demo playground:
	$(NEED) $(BUILD) lab
	$(SMALL_LAB)
	$(MAKE) build TARGET=patroni-hush
	test/$@

unit:
	$(NEED) $(BUILD) unit
	$(MAKE) build
	$(CTEST) --test-dir build -L unit

test:
	$(NEED) $(TESTS)
	$(MAKE) lab
	$(MAKE) unit
	$(PYTEST) $(CORE)

# The other lab tests that are not marked `slow`.
test-more:
	$(NEED) $(TESTS)
	$(MAKE) lab
	$(MAKE) build
	$(PYTEST) test/e2e $(addprefix --deselect=,$(CORE))

# The unit tests, a short run of each fuzzer and a lab cluster, under ASan and UBSan.
test-sanitized:
	$(NEED) $(TESTS) sanitize
	$(SMALL_LAB)
	$(MAKE) build-sanitized
	$(CTEST) --test-dir build-sanitized -L '^(unit|fuzz)$$' -E 'Mutant|Simulation'
	HUSH_BINARY=build-sanitized/patroni-hush $(PYTEST) test/e2e/agent/test_sanitized.py

# The files in dist/, a cluster with the .deb, and one with a build from a fresh clone.
test-installed:
	$(NEED) $(BUILD) dist lab installed
	$(SMALL_LAB)
	$(MAKE) dist
	$(PYTEST) -q test/shipped
	scripts/test-installed.sh

# Every test that needs nothing but this repository and its package sources. It goes on after a failure.
test-all test-faults: export LAB_MORE_PATRONI := 3.3.11 4.0.11
test-all:
	$(NEED) $(TESTS) sanitize faults dist installed
	$(MAKE) --keep-going unit test-sanitized test-installed test-faults test-commands

# Every fault, every Patroni version, the soak, and a minute of each fuzzer.
test-faults:
	$(NEED) $(TESTS) sanitize faults
	$(MAKE) lab
	@scripts/install-lab.sh previous
	$(MAKE) build
	$(MAKE) build-sanitized
	$(PYTEST) -v $(EVEN_SLOW) test/e2e/faults test/e2e/stories --ignore=$(CITUS)
	$(CTEST) --test-dir build-sanitized -L '^fuzz-long$$'

# Every lab test of the agent's outputs, the chart, the tools and `rollout`.
test-commands:
	$(NEED) $(TESTS)
	$(MAKE) lab
	@scripts/install-lab.sh previous
	$(MAKE) build
	$(PYTEST) $(EVEN_SLOW) test/targets test/e2e --ignore=test/e2e/faults --ignore=test/e2e/stories

# Debian has no Citus. First install it for PostgreSQL 15, from its makers' packages.
test-citus:
	$(NEED) $(BUILD) lab
	$(SMALL_LAB)
	$(MAKE) build TARGET=patroni-hush
	$(PYTEST) -v $(EVEN_SLOW) $(CITUS)

# First build the operators, as test/operators/README.md says.
test-operators:
	$(NEED) $(BUILD) lab test operators
	$(SMALL_LAB)
	$(MAKE) build TARGET=patroni-hush
	$(PYTEST) -s test/operators

# The stories and a failover slot, on the newest PostgreSQL that conda-forge has.
test-newest-postgres:
	@command -v micromamba >/dev/null || { echo "Missing: micromamba, to install PostgreSQL from conda-forge" >&2; exit 1; }
	$(NEED) $(BUILD) lab test
	@scripts/install-lab.sh kubernetes venv patroni-4.1.6 patroni-3.0.2 postgresql
	$(MAKE) build TARGET=patroni-hush
	.lab/postgresql/bin/postgres --version
	LAB_NEWEST_POSTGRES=1 $(PYTEST) test/e2e/stories
	LAB_NEWEST_POSTGRES=1 $(PYTEST) $(EVEN_SLOW) test/e2e/rollout/test_costs.py -k survives

# The unit tests and a quiet cluster, cross-built and run under qemu-aarch64.
test-arm64:
	$(NEED) $(BUILD) dist emulate lab
	$(SMALL_LAB)
	scripts/test-arm64.sh

# `make demo` and `make test`, or the TARGETS that you name, in a fresh Debian 13.
test-debian-13:
	$(NEED) root
	scripts/test-debian-13.sh $(TARGETS)

# A real kubelet in a QEMU guest runs the image.
test-node:
	$(NEED) $(BUILD) dist lab node
	@scripts/install-lab.sh kubernetes venv
	$(MAKE) dist
	test/node/prepare.sh build/node
	HUSH_BINARY=build-$(NATIVE)/patroni-hush $(PYTEST) -v test/node

# Measures the program that `make dist` ships, and rewrites the figures in the docs.
bench:
	$(NEED) $(BUILD) dist lab bench
	$(SMALL_LAB)
	scripts/dist/build.sh $(NATIVE)
	cd test && HUSH_BINARY=../build-$(NATIVE)/patroni-hush ../.lab/venv/bin/python -m bench $(PARTS)

lint:
	$(NEED) $(BUILD) unit lint
	@scripts/install-lab.sh kubernetes ruff actionlint
	scripts/lint.sh

# One static program, in a tarball, a .deb and an image. ARCH is amd64 or arm64.
dist:
	$(NEED) $(BUILD) dist $(if $(filter-out $(NATIVE),$(ARCH)),emulate)
	scripts/dist/build.sh $(ARCH)
	scripts/dist/package.sh $(ARCH)

# TARGET=patroni-hush builds the program alone, and needs no test library.
build:
ifeq ($(TARGET),patroni-hush)
	$(NEED) $(BUILD)
	test -f build/build.ninja || cmake -B build -G Ninja -DBUILD_TESTING=OFF
else
	$(NEED) $(BUILD) unit
	cmake -B build -G Ninja -DBUILD_TESTING=ON --log-level=WARNING
endif
	cmake --build build -j $(JOBS) $(if $(TARGET),--target $(TARGET))

build-sanitized:
	$(NEED) $(BUILD) unit sanitize
	cmake -B build-sanitized -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_COMPILER=clang++-19 \
	  -DHUSH_SANITIZE=address,undefined,fuzzer-no-link
	cmake --build build-sanitized -j $(JOBS)

lab:
	$(NEED) lab test
	@scripts/install-lab.sh
