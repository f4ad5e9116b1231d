# The short way in. Each target installs what it lacks; CMake does the building. See docs/reference/building.md.
BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
BENCH_FLAGS ?=
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= onnx weft sw npy tensor safetensors car
PYTHON ?= .deps/venv/bin/python
export CMAKE_GENERATOR ?= Ninja

PACKAGES := build-essential cmake ninja-build pkg-config libgtest-dev libprotobuf-c-dev protobuf-c-compiler \
            libjansson-dev libcbor-dev 'libmsgpack-c-dev|libmsgpack-dev' libssl-dev libdlpack-dev zlib1g graphviz \
            libzip-dev libgomp1 python3-venv python3-dev ca-certificates
FUZZ_PACKAGES := clang libclang-rt-dev
LINKING_PACKAGES := clang dpkg-dev file git
LINT_PACKAGES := git clang-format clang-tidy shellcheck

# A Python of the caller's own is used as it is.
PYTHON_READY := $(if $(filter .deps/venv/%,$(PYTHON)),.deps/venv/ready)
WITH_PYTHON = -DWEFT_PYTHON=ON -DPython_EXECUTABLE=$$($(PYTHON) -c 'import sys; print(sys.executable)')
RESULTS := latency(-batch[0-9]+|-tokens[0-9]+)*\.json|(startup|training)\.json|[^/]*-(steps|nsys|ncu)\.txt
SOURCES = git ls-files --cached --others --exclude-standard

# ONNX's node tests come in its Python package, which needs none of its own dependencies to hold them.
ONNX_PACKAGE := $(CURDIR)/.deps/onnx/onnx/backend/test/data
export WEFT_ONNX_DATA ?= $(ONNX_PACKAGE)
ONNX_READY := $(if $(filter $(ONNX_PACKAGE),$(WEFT_ONNX_DATA)),.deps/onnx/ready)

# $(call compile,FOLDER,FLAGS) and $(call check,FOLDER)
compile = cmake -B $(1) $(2) $(CMAKE_FLAGS) && cmake --build $(1) --parallel $(JOBS)
check = ctest --test-dir $(1) --parallel $(JOBS) --output-on-failure --no-tests=error

.PHONY: build demo test test-sanitized test-threads test-models bench bench-startup bench-serving bench-scale results \
        gpu-bundle lint lint-c lint-python format fuzz docs deps cuda-wheels packages lint-packages clean help \
        test-linking package record-abi bench-training bench-recording bench-cpu bench-published bench-decoding test-no-cuda \
        python wheel test-wheel bench-python bench-servers

build: deps ## Build the library, the command and the tests
	$(call compile,$(BUILD))

demo: build ## Run a built-in model
	$(BUILD)/weft demo

test: build $(ONNX_READY) ## Run the tests
	$(call check,$(BUILD))

# The driver maps memory in ASan's shadow gap, and the GPU simulator is preloaded ahead of ASan.
# The sanitizers can misjudge the thread-local storage of a library loaded at run time, and crash over it.
test-sanitized: export ASAN_OPTIONS := protect_shadow_gap=0:verify_asan_link_order=0:intercept_tls_get_addr=0
test-sanitized: export UBSAN_OPTIONS := print_stacktrace=1
# NVRTC is several times slower under ASan, so what the plain tests have compiled is not compiled again.
test-sanitized: export WEFT_SIMULATOR_CACHE ?= $(abspath $(BUILD))/tests/simulator/cache
test-sanitized: SANITIZERS := address,undefined
test-sanitized: deps $(ONNX_READY) ## Run the tests under ASan and UBSan
	$(call compile,$(BUILD)/sanitized,-DWEFT_SANITIZE=$(SANITIZERS))
	$(call check,$(BUILD)/sanitized) --exclude-regex op_kernels_compile

# The simulator is the plain build's, as the sanitizer cannot follow its fibers.
test-threads: export TSAN_OPTIONS := intercept_tls_get_addr=0
test-threads: build ## Run the threaded tests under ThreadSanitizer, on the CPU and the simulated GPU
	cmake -B $(BUILD)/threads -DWEFT_SANITIZE=thread $(CMAKE_FLAGS)
	cmake --build $(BUILD)/threads --parallel $(JOBS) --target weft_thread_tests
	LD_PRELOAD=$(abspath $(wildcard $(BUILD)/tests/simulator/libweft_simulator.so)) $(BUILD)/threads/tests/weft_thread_tests

python: deps $(PYTHON_READY) ## Build the Python package, which PYTHONPATH=build/python then imports
	$(call compile,$(BUILD),$(WITH_PYTHON))

wheel: deps $(PYTHON_READY) ## Write a wheel that carries its small libraries to build/wheel
	rm -rf $(BUILD)/wheel
	$(if $(filter -DWEFT_CUDA=OFF,$(CMAKE_FLAGS)),WEFT_CPU_ONLY,WEFT_CUDA_INSTALLED)=1 $(PYTHON) -m pip wheel . --quiet --no-deps \
	  --no-build-isolation --config-settings=build-dir=$(BUILD)/wheel-build --wheel-dir $(BUILD)/wheel/plain
	PATH="$(abspath $(dir $(PYTHON))):$$PATH" $(PYTHON) -m auditwheel repair --wheel-dir $(BUILD)/wheel $(BUILD)/wheel/plain/*.whl
	rm -r $(BUILD)/wheel/plain

test-wheel: wheel ## Install that wheel outside the checkout, and use it
	tests/linking/check-wheel $(PYTHON) $(BUILD)/wheel/*.whl

test-models: python $(BUILD)/cases/ready .deps/triton/ready ## Check Python, the servers, exported and real models, and the benchmark
	$(call check,$(BUILD)) --build-config models --label-regex models
	WEFT_COMMAND=$(BUILD)/weft PYTHONPATH=$(abspath $(BUILD))/python $(PYTHON) -m pytest

test-linking: build ## Run a model through each way of installing and linking, and check the released ABI
	@scripts/install-packages $(LINKING_PACKAGES)
	tests/linking/check-abi $(BUILD)
	tests/linking/check-routes $(BUILD)

# It is unoptimised, to be quick.
test-no-cuda: packages ## Build the library and the command with -DWEFT_CUDA=OFF, and run a model
	$(call compile,$(BUILD)/no-cuda,-DWEFT_CUDA=OFF -DWEFT_BUILD_TESTS=OFF -DWEFT_WERROR=ON -DCMAKE_BUILD_TYPE=None) \
	  --target weft_cli weft_shared
	tests/linking/check-loading $(BUILD)/no-cuda links_no_cuda built_without_cuda

package: build ## Write a .deb and a tarball to the build folder
	@scripts/install-packages $(LINKING_PACKAGES)
	cmake --build $(BUILD) --target package

record-abi: test-linking ## At a release, record the ABI that later versions must keep
	python3 tests/linking/describe_abi.py include > $(BUILD)/released.abi
	mv $(BUILD)/released.abi tests/linking/released.abi

fuzz: build $(PYTHON_READY) ## Fuzz each of FUZZ_TARGETS for FUZZ_SECONDS
	@scripts/install-packages $(FUZZ_PACKAGES)
	$(call compile,$(BUILD)/fuzz,-DWEFT_FUZZ=ON -DWEFT_BUILD_TESTS=OFF -DCMAKE_C_COMPILER=clang)
	$(PYTHON) scripts/fuzz_seeds.py $(BUILD)/weft $(BUILD)/fuzz/corpus
	for target in $(FUZZ_TARGETS); do \
	  $(BUILD)/fuzz/tests/fuzz/fuzz_$$target -max_total_time=$(FUZZ_SECONDS) -timeout=30 -malloc_limit_mb=512 \
	    -artifact_prefix=$(BUILD)/fuzz/$$target- $(BUILD)/fuzz/corpus/$$target tests/fuzz/corpus/$$target || exit; \
	done

docs: build ## Write docs/reference/operators.md from the tables in the source
	$(BUILD)/scripts/weft_operators > docs/reference/operators.md

bench: build $(PYTHON_READY) ## Compare with PyTorch; options go in BENCH_FLAGS
	$(PYTHON) bench/compare.py --weft $(BUILD)/weft $(BENCH_FLAGS)

bench-cpu: build $(PYTHON_READY) ## Compare with ONNX Runtime and OpenVINO on the CPU; options go in BENCH_FLAGS
	$(PYTHON) bench/cpu.py --library $(BUILD)/shared/libweft.so --models $(BUILD)/cpu-models $(BENCH_FLAGS)

bench-published: python ## The same on quantised, speaking and detecting models, beside ONNX Runtime
	PYTHONPATH=examples:$(BUILD)/python $(PYTHON) bench/cpu_published.py --library $(BUILD)/shared/libweft.so --models $(BUILD)/cpu-models \
	  $(BENCH_FLAGS)

bench-decoding: python ## Compare tokens a second and memory with ONNX Runtime on the CPU; options go in BENCH_FLAGS
	PYTHONPATH=$(BUILD)/python $(PYTHON) bench/decoding.py --library $(BUILD)/shared/libweft.so --models $(BUILD)/decoders $(BENCH_FLAGS)

bench-python: python ## Time what the Python package adds to a small model's run
	PYTHONPATH=$(BUILD)/python $(PYTHON) bench/python_overhead.py

bench-servers: python .deps/triton/ready ## Compare with ONNX Runtime within Triton and Ray Serve; options go in BENCH_FLAGS
	PYTHONPATH=$(abspath $(BUILD))/python $(PYTHON) bench/servers.py --backends $(BUILD)/triton $(BENCH_FLAGS)

bench-startup: build $(PYTHON_READY) ## Time the way to a first result: cold, warm and at a new length
	$(PYTHON) bench/startup.py --program $(BUILD)/weft_startup $(BENCH_FLAGS)

bench-training: build $(PYTHON_READY) ## Time a training step of mlp beside PyTorch's
	$(PYTHON) bench/training.py --program $(BUILD)/weft_training $(BENCH_FLAGS)

bench-serving: build $(PYTHON_READY) ## Time launches, and requests to minilm on 1 to 8 threads
	$(PYTHON) bench/export.py minilm $(BUILD)/minilm.onnx --any-length
	$(BUILD)/weft_serving $(BENCH_FLAGS) $(BUILD)/minilm.onnx

results: ## Copy the reports in FROM, if given, to profiles/, and draw the README's chart
	$(if $(FROM),find $(FROM) -maxdepth 1 -regextype egrep -regex '.*/($(RESULTS))' -exec cp -t profiles {} +)
	python3 bench/chart.py

bench-scale: build ## Time validating, planning, saving and loading 100,000 nodes
	$(BUILD)/weft_scale $(BUILD)/scale.weft

bench-recording: build ## Compare the rate of recording with that of SHA-256 alone
	@scripts/install-packages openssl
	$(BUILD)/weft_recording $(BUILD)/recording.car

gpu-bundle: deps $(ONNX_READY) $(BUILD)/cases/ready ## Pack the GPU tests and the benchmark for another machine
	$(call compile,$(BUILD)/portable,-DCMAKE_SKIP_RPATH=ON $(WITH_PYTHON))
	scripts/bundle/assemble $(BUILD)/portable $(BUILD)/cases $(BUILD)/gpu-bundle

lint: lint-c lint-python ## Run every formatter check and linter

lint-c: python lint-packages
	$(SOURCES) '*.[ch]' '*.[ch]pp' '*.cuh' | xargs clang-format --dry-run --Werror
	python3 scripts/check_includes.py
	$(SOURCES) '*.c' '*.cpp' ':!examples/torch_extension' | xargs -P $(JOBS) -n 4 clang-tidy -p $(BUILD) --quiet \
	  --extra-arg=-fno-caret-diagnostics
	$(SOURCES) | xargs grep -lx '#!/bin/sh' | xargs shellcheck

lint-python: $(PYTHON_READY)
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy .

format: lint-packages $(PYTHON_READY) ## Format the C, C++, CUDA and Python sources
	$(SOURCES) '*.[ch]' '*.[ch]pp' '*.cuh' | xargs clang-format -i
	$(PYTHON) -m ruff format

deps: packages .deps/onednn/ready ## Install the build's dependencies
ifeq ($(filter -DWEFT_CUDA=OFF,$(CMAKE_FLAGS)),)
	@if [ -d .deps/cuda ] || ! scripts/has-cuda; then $(MAKE) --no-print-directory -s cuda-wheels; fi
endif

cuda-wheels: .deps/cuda/ready ## Fetch CUDA and cuDNN into .deps/ even if there is a toolkit

packages:
	@scripts/install-packages $(PACKAGES)

lint-packages: packages
	@scripts/install-packages $(LINT_PACKAGES)

.deps/cuda/ready: scripts/requirements-cuda.txt | packages
	@echo "Fetching CUDA 13 and cuDNN 9 from NVIDIA's wheels into .deps/cuda"
	python3 -m venv --clear .deps/cuda
	.deps/cuda/bin/pip install --disable-pip-version-check --no-deps --target .deps/cuda -r $<
	touch $@

.deps/onednn/ready: scripts/requirements-onednn.txt | packages
	python3 -m venv --clear .deps/onednn
	.deps/onednn/bin/pip install --disable-pip-version-check --quiet --no-deps -r $<
	touch $@

.deps/onnx/ready: scripts/requirements-tools.txt | packages
	python3 -m venv --clear .deps/onnx
	.deps/onnx/bin/pip install --disable-pip-version-check --quiet --no-deps --target .deps/onnx $$(grep ^onnx== $<)
	touch $@

.deps/triton/ready: scripts/requirements-triton.txt | packages
	python3 -m venv --clear .deps/triton
	.deps/triton/bin/pip install --disable-pip-version-check --quiet --no-deps --target .deps/triton -r $<
	touch $@

.deps/venv/ready: scripts/requirements-tools.txt | packages
	python3 -m venv .deps/venv
	.deps/venv/bin/pip install --disable-pip-version-check --quiet -r $<
	touch $@

$(BUILD)/cases/ready: $(wildcard tests/cases/*.py) $(PYTHON_READY)
	$(PYTHON) tests/cases/generate.py $(@D)
	touch $@

clean: ## Remove the build, and keep .deps/
	rm -rf $(BUILD)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s%s\n", $$1, $$2 }' $(MAKEFILE_LIST)
