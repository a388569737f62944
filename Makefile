PYTHON ?= python3
BIN := .venv/bin
# The whole way from training to a served file, and whatever leans hardest on a library's version.
MAIN_JOB := tests/cli/test_whole_way.py tests/converters/loading tests/converters/test_files.py \
	tests/exporting/test_companions.py tests/formats tests/runtime tests/serving tests/training/test_pretrained.py \
	tests/training/test_weights.py tests/converters/test_resampling.py

.PHONY: demo test test-lowest lint

demo: .venv/.installed
	$(BIN)/edgecnn build

test: .venv/.installed
	$(BIN)/pytest -n 2 --dist loadfile

test-lowest: .venv-lowest/.installed
	env -u EDGECNN_TEST_DATA .venv-lowest/bin/pytest -n 2 --dist loadfile $(MAIN_JOB) \
		--ignore tests/runtime/test_ray_example.py

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[dev]"
	touch $@

.venv-lowest/.installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	grep -oE '[a-z0-9-]+>=[0-9a-z.]+' pyproject.toml | sed 's/>=/==/' >.venv-lowest/constraints.txt
	.venv-lowest/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
		-c .venv-lowest/constraints.txt -e ".[all,test]"
	touch $@
