# Each target sets up the environment that it needs, under .venv/. See docs/development.md.

# The version in .python-version where it is installed, and otherwise the default one.
PINNED := python$(shell cat .python-version)
PYTHON ?= $(shell $(PINNED) -c '' 2>/dev/null && echo $(PINNED) || echo python3)
DATA ?= ../shared/data

DEMO := .venv/demo
DEV := .venv/dev

.PHONY: demo test lint czi benchmark reproduce manual deep model clean

demo: $(DEMO)/ready
	$(DEMO)/bin/segtool run sample_images -o out
	@echo "Look at the pictures in out/overlay."

test: $(DEV)/ready
	SEGTOOL_DATA="$(DATA)" $(DEV)/bin/python -m pytest --numprocesses auto --dist worksteal $(ARGS)

lint: $(DEV)/ready
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy --strict segtool
	$(DEV)/bin/lint-imports

czi: $(DEV)/ready
	CMAKE_TOOLCHAIN_FILE="$(CURDIR)/scripts/czi-system-libraries.cmake" \
		$(DEV)/bin/python -m pip install --quiet --no-cache-dir pylibCZIrw==6.1.0

benchmark: $(DEV)/ready
	$(DEV)/bin/python -m scripts.benchmark "$(DATA)" $(ARGS)

reproduce: $(DEV)/ready
	$(DEV)/bin/python -m scripts.reproduce "$(DATA)" $(ARGS)

manual: deep
	$(DEV)/bin/python -m scripts.manual $(ARGS)

deep: $(DEV)/ready
	$(DEV)/bin/python -m pip install --quiet torch==2.16.0 transformers==5.27.1

model: deep
	OPENBLAS_NUM_THREADS=1 $(DEV)/bin/python -m scripts.model "$(DATA)" $(ARGS)
	OPENBLAS_NUM_THREADS=1 $(DEV)/bin/python -m scripts.model.deep "$(DATA)"

clean:
	rm -rf .venv

$(DEMO)/ready: .python-version pyproject.toml
	$(PYTHON) -m venv --clear $(DEMO)
	$(DEMO)/bin/python -m pip install --quiet --editable .
	touch $@

# --no-deps keeps the plain OpenCV wheel out: it would overwrite the contrib wheel's cv2.
$(DEV)/ready: .python-version pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv --clear $(DEV)
	$(DEV)/bin/python -m pip install --quiet --requirement requirements-dev.txt
	$(DEV)/bin/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
