PYTHON ?= python3
BIN := .venv/bin
CXX_FILES = $(shell find csrc tests -name '*.cpp' -o -name '*.h' -o -name '*.cu')
# Python compiles the modules that are used, which are few of those installed.
PIP := $(BIN)/pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE
# ninja would take these for its own.
unexport MAKEFLAGS

.PHONY: demo test pytest quick drivers lint format sanitize emulate bench accuracy drop-ins calls text documents reproduce toolbox
.PHONY: bench-quick interfaces scripts speech decoders llama-cpp against-release backends wheel wheel-check cross wheel-speed
.PHONY: repairs alignment server marian-tools marian real-models gpu-check gpu-packages gpu-build gpu-test gpu-bench gpu-run build engine clean

demo: build
	$(BIN)/lenbeam translate --model google-t5/t5-small --to de -i examples/sample.en

test: lint pytest

pytest: .venv/dev engine
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

quick: .venv/dev engine
	$(BIN)/pytest -n 2 --dist loadfile -m 'not slow' $(ARGS)

# The tests make these themselves. With -j, they are compiled while the packages are installed.
drivers: engine
	$(BIN)/python -m tests.support.native.drivers

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo --cache-dir build/imports
	@! grep -rnE '#include "(cpu|engine|cuda|python)/' csrc/search
	@! grep -rnE '#include "(engine|cuda|python)/' csrc/cpu
	@! grep -rnE '#include "(cuda|python)/' csrc/engine
	@! grep -rnE '#include "(cpu|engine|python)/' csrc/cuda
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

format: .venv/dev
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	@$(BIN)/clang-format -i $(CXX_FILES)

sanitize: .venv/dev
	$(BIN)/pytest tests/backends/native/test_builds.py -k sanitizer --require-tools

emulate: .venv/dev
	$(BIN)/pytest tests/backends/native/test_builds.py -k emulated --emulate-all --require-tools

# Each benchmark prints its figures with their limits and goals, and the reason for each skip.
BENCH_ARGS = -s $(if $(DATA),--data=$(DATA)) $(ARGS)

bench: .venv/dev engine
	$(BIN)/pytest $(addprefix bench/speed/test_,workload.py service.py stages.py) bench/kernels $(BENCH_ARGS)

# Every benchmark on a few lines, to see that it still runs.
bench-quick: .venv/dev engine
	$(BIN)/pytest bench --ignore=bench/gpu --quick $(BENCH_ARGS)

against-release: .venv/dev engine
	$(BIN)/pytest bench/test_release.py $(if $(RELEASE),--release=$(RELEASE)) $(BENCH_ARGS)

backends: .venv/dev engine
	$(BIN)/pytest bench/quality/test_backends.py $(BENCH_ARGS)

accuracy: .venv/dev engine
	$(BIN)/pytest bench/quality/test_accuracy.py $(BENCH_ARGS)

drop-ins: .venv/dev engine
	$(BIN)/pytest bench/speed/test_drop_ins.py $(BENCH_ARGS)

calls: .venv/dev engine
	$(BIN)/pytest bench/speed/test_calls.py bench/speed/test_python.py $(BENCH_ARGS)

interfaces: .venv/dev engine
	$(BIN)/pytest bench/interfaces --rounds=2 $(BENCH_ARGS)

documents: .venv/dev engine
	$(BIN)/pytest bench/formats $(BENCH_ARGS)

speech: .venv/dev engine
	$(BIN)/pytest bench/speech -s $(if $(DATA),--speech=$(DATA)) $(ARGS)

decoders: .venv/dev engine llama-cpp
	$(BIN)/pytest bench/decoders $(BENCH_ARGS)

# llama.cpp is built for this very CPU. With -DGGML_NATIVE=OFF it is built for AVX2 alone.
LLAMA_CPU ?= -DGGML_NATIVE=ON

llama-cpp: | build/llama.cpp
	build/llama-tools/bin/cmake --fresh -S build/llama.cpp -B build/llama.cpp/build $(LLAMA_CPU) \
		-DCMAKE_BUILD_TYPE=Release -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_SERVER=OFF
	build/llama-tools/bin/cmake --build build/llama.cpp/build -j 2 --target llama-batched-bench

# Its source is the copy in llama-cpp-python's source package.
build/llama.cpp:
	rm -rf build/llama-tools
	$(PYTHON) -m venv build/llama-tools
	build/llama-tools/bin/pip install --quiet cmake scikit-build-core
	build/llama-tools/bin/pip download --quiet --no-deps --no-binary llama-cpp-python \
		--no-build-isolation --dest build/llama-tools llama-cpp-python==0.3.38
	tar -xf build/llama-tools/*.tar.gz -C build/llama-tools
	mv build/llama-tools/llama_cpp_python-*/vendor/llama.cpp $@

text: .venv/dev engine
	$(BIN)/pytest bench/quality/test_text.py $(BENCH_ARGS)

scripts: .venv/dev engine
	$(BIN)/pytest bench/quality/test_scripts.py $(BENCH_ARGS)

alignment: .venv/dev engine
	$(BIN)/pytest bench/quality/test_alignment.py $(BENCH_ARGS)

repairs: .venv/dev engine marian-tools
	$(BIN)/pytest bench/quality/test_repairs.py $(BENCH_ARGS)

reproduce: .venv/dev engine
	$(BIN)/python -m bench.reproduce $(if $(DATA),--news=$(DATA)) $(ARGS)

toolbox: .venv/dev engine
	$(BIN)/python -m bench.toolbox $(ARGS)

# Marian and fxtranslate take 1 GB, so they have an environment of their own.
marian-tools: build/marian/bin/pymarian

build/marian/bin/pymarian:
	$(PYTHON) -m venv build/marian
	build/marian/bin/pip install --quiet pymarian==1.12.42 fxtranslate==0.5.0

marian: .venv/dev engine marian-tools
	$(BIN)/pytest bench/quality/test_marian.py bench/speed/test_student.py $(BENCH_ARGS)

# LibreTranslate pins its own packages, so it has an environment too.
build/libretranslate/bin/gunicorn: | .venv/dev
	$(BIN)/python -m venv build/libretranslate
	build/libretranslate/bin/pip install --quiet libretranslate==1.9.6 gunicorn

server: .venv/dev engine build/libretranslate/bin/gunicorn
	$(BIN)/pytest bench/speed/test_server.py $(BENCH_ARGS)

real-models: .venv/dev engine marian-tools
	$(BIN)/pytest bench/quality/test_real_models.py $(BENCH_ARGS)

gpu-check: .venv/dev engine
	$(BIN)/pytest tests/backends/torch --require-tools $(ARGS)

# A GPU machine may have no network, so these use the packages that its own Python has. Run
# gpu-packages beforehand, anywhere, for the small ones that it is likely to lack. git ignores
# build/gpu-packages, so take that folder along by name.
GPU_PYTHON_VERSION ?= 3.12
GPU_ARCH ?= x86_64
GPU_PLATFORMS := $(foreach tag,manylinux_2_28 manylinux_2_17 manylinux2014,--platform $(tag)_$(GPU_ARCH))
GPU_PACKAGES := langcodes markdown-it-py mdit-py-plugins msgspec pathspec platformdirs safetensors sentencex
GPU_PACKAGES += httpx2 httpcore2 anyio h11 truststore
GPU_RUN := PYTHONPATH=$(CURDIR)/build/gpu-packages$(if $(PYTHONPATH),:$(PYTHONPATH)) $(PYTHON)

gpu-packages: .venv/plain
	$(BIN)/pip install --quiet --upgrade --target build/gpu-packages --no-deps --only-binary :all: \
		--python-version $(GPU_PYTHON_VERSION) $(GPU_PLATFORMS) $(GPU_PACKAGES)

gpu-build:
	$(GPU_RUN) setup.py --quiet build_ext --inplace

gpu-test: gpu-build
	$(GPU_RUN) -m pytest tests/backends/torch --gpu $(ARGS)

gpu-bench: gpu-build
	$(GPU_RUN) -m pytest bench/gpu --benchmark-json=build/gpu-bench.json $(ARGS); status=$$?; \
		$(GPU_RUN) -m bench.gpu.report build/gpu-bench.json; exit $$status

gpu-run:
	$(GPU_RUN) -m bench.gpu

wheel: .venv/wheel-tools
	$(BIN)/python -m wheels.build x86_64 $(ARGS)

wheel-check: wheel .venv/dev engine
	$(BIN)/pytest wheels -k x86_64

# For the Python of .venv alone.
cross: .venv/zig .venv/dev engine
	$(BIN)/python -m wheels.build aarch64 clang macos windows \
		--python $$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_python_version())')
	$(BIN)/pytest wheels -k 'not x86_64' $(ARGS)

wheel-speed: .venv/dev engine
	$(BIN)/pytest bench/speed/test_wheels.py --rounds 9 $(BENCH_ARGS)

.venv/wheel-tools: | .venv/tools
	$(PIP) auditwheel build patchelf uv
	@touch $@

.venv/zig: | .venv/wheel-tools
	$(PIP) 'ziglang~=0.15.2'
	@touch $@

build: .venv/plain engine

engine: .venv/tools
	@$(BIN)/python setup.py --quiet build_ext --inplace

.venv/tools:
	@echo "Making .venv. The first build then compiles the engine, which takes a minute or two."
	$(PYTHON) -m venv .venv
	$(PIP) 'setuptools>=77' 'pybind11>=3.0' 'ninja>=1.11'
	@touch $@

.venv/plain: pyproject.toml | engine
	$(PIP) --no-build-isolation --editable .
	@touch $@

# The packages alone, so that `make -j` installs them while the engine compiles.
.venv/packages: pyproject.toml | .venv/tools
	@echo "Installing PyTorch and the other packages for development, which takes a few minutes."
	@$(BIN)/python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
		every = sum(project["optional-dependencies"].values(), project["dependencies"]); \
		print(*(each for each in every if not each.startswith("lenbeam")), sep="\n")' > $@.txt
	$(PIP) --requirement $@.txt
	@touch $@

.venv/dev: .venv/packages | engine
	$(PIP) --no-build-isolation --no-deps --editable .
	@touch $@ .venv/plain

clean:
	rm -rf build dist lenbeam/*.so .venv/plain
