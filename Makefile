PYTHON ?= python3
BIN := .venv/bin
CXX_FILES = $(shell find csrc tests -name '*.cpp' -o -name '*.h' -o -name '*.cu')
INSTALL := $(BIN)/pip install --quiet --no-build-isolation --editable

.PHONY: demo test lint format sanitize emulate bench accuracy look-alikes text reproduce toolbox
.PHONY: gpu-check gpu-packages gpu-build gpu-test gpu-bench build clean

demo: build
	$(BIN)/lenbeam translate --model google-t5/t5-small --to de -i examples/sample.en

test: lint build
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

format: .venv/dev
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	@$(BIN)/clang-format -i $(CXX_FILES)

sanitize: .venv/dev
	$(BIN)/pytest tests/test_native_builds.py -k sanitizer --require-tools

emulate: .venv/dev
	$(BIN)/pytest tests/test_native_builds.py -k emulated --require-tools

bench: .venv/dev build
	$(BIN)/pytest bench --ignore=bench/gpu --benchmark-only --benchmark-json=build/bench.json $(if $(DATA),--data=$(DATA)) $(ARGS)
	$(BIN)/python -m bench.report build/bench.json build/speed.png

accuracy: .venv/dev build
	$(BIN)/pytest bench/test_accuracy.py -s $(if $(DATA),--data=$(DATA)) $(ARGS)

look-alikes: .venv/dev build
	$(BIN)/pytest bench/test_look_alikes.py -s $(if $(DATA),--data=$(DATA)) $(ARGS)

text: .venv/dev build
	$(BIN)/pytest bench/test_text.py -s $(if $(DATA),--data=$(DATA)) $(ARGS)

reproduce: .venv/dev build
	$(BIN)/python -m bench.reproduce $(if $(DATA),--news=$(DATA)) $(ARGS)

toolbox: .venv/dev build
	$(BIN)/python -m bench.toolbox $(ARGS)

gpu-check: .venv/dev build
	$(BIN)/pytest tests/gpu --require-tools $(ARGS)

# A GPU machine may have no network, so these use the packages that its own Python has. Run
# gpu-packages beforehand, anywhere, for the two small ones that it is likely to lack.
GPU_PYTHON_VERSION ?= 3.12
GPU_RUN := PYTHONPATH=build/gpu-packages$(if $(PYTHONPATH),:$(PYTHONPATH)) $(PYTHON)

gpu-packages: .venv/plain
	$(BIN)/pip install --quiet --upgrade --target build/gpu-packages --no-deps --only-binary :all: \
		--python-version $(GPU_PYTHON_VERSION) msgspec 'safetensors>=0.8'

gpu-build:
	$(GPU_RUN) setup.py --quiet build_ext --inplace

gpu-test: gpu-build
	$(GPU_RUN) -m pytest tests/gpu --gpu $(ARGS)

gpu-bench: gpu-build
	$(GPU_RUN) -m pytest bench/gpu --benchmark-json=build/gpu-bench.json $(ARGS); status=$$?; \
		$(GPU_RUN) -m bench.report build/gpu-bench.json build/speed.png; exit $$status

build: .venv/plain
	$(BIN)/python setup.py --quiet build_ext --inplace

.venv/plain: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'setuptools>=77' 'pybind11>=3.0' 'ninja>=1.11'
	$(INSTALL) .
	touch $@

.venv/dev: .venv/plain
	$(INSTALL) '.[dev]'
	touch $@

clean:
	rm -rf build dist lenbeam/*.so .venv/plain
