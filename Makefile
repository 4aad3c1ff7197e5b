PYTHON ?= python3
BIN := .venv/bin
CXX_FILES = $(shell find csrc tests -name '*.cpp' -o -name '*.h')
INSTALL := $(BIN)/pip install --quiet --no-build-isolation --editable

.PHONY: demo test lint format sanitize emulate bench accuracy reproduce build clean

demo: build
	$(BIN)/lenbeam translate --model google-t5/t5-small --to de -i examples/sample.en

test: lint build
	$(BIN)/pytest $(ARGS)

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
	$(BIN)/pytest bench --benchmark-only --benchmark-json=build/bench.json $(if $(DATA),--data=$(DATA)) $(ARGS)
	$(BIN)/python -m bench.report build/bench.json build/speed.png

accuracy: .venv/dev build
	$(BIN)/pytest bench/test_accuracy.py -s $(if $(DATA),--data=$(DATA)) $(ARGS)

reproduce: .venv/dev build
	$(BIN)/python -m bench.reproduce $(if $(DATA),--news=$(DATA)) $(ARGS)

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
