# Each target sets up .venv first. In an environment of your own, pass VENV=$CONDA_PREFIX INSTALLED=
PYTHON ?= python3
VENV ?= .venv
INSTALLED ?= $(VENV)/installed
PYTEST = env OMP_NUM_THREADS=1 pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: repro papers test lint test-quick test-slow test-all lab figures chapters weights

# Every stage, or only the two papers' part. Without PROFILE, `run` in params.yaml lists the profiles.
papers: STAGES = draw_eggcodec draw_pro
repro papers: $(INSTALLED)
	test -e .git || dvc config --local core.no_scm true
	env python scripts/reproduce.py $(if $(PROFILE),--profile $(PROFILE)) $(STAGES)

# In parallel, since mypy uses one core, and its first run takes over a minute.
test: $(INSTALLED)
	$(MAKE) --jobs 2 lint test-quick

lint: $(INSTALLED)
	env ruff check .
	env ruff format --check .
	env mypy
	env lint-imports

test-quick: $(INSTALLED)
	$(PYTEST) -m "not slow"

# The end-to-end tests: the pipeline under DVC, the installed wheel, the browser, and long recordings.
test-slow: $(INSTALLED)
	$(PYTEST) -m slow

test-all: test test-slow

# The terminal gets no login shell, which would drop the environment from its PATH.
lab: $(INSTALLED)
	env jupyter lab --ServerApp.root_dir=. --LabApp.default_url=/lab/tree/notebooks/explore.ipynb \
	    --ServerApp.terminado_settings='shell_command=["$(or $(shell echo $$SHELL),sh)"]'

# Redraw a profile's figures and tables from its published scores. Those of waveforms need its prepared data.
figures: PROFILE ?= sample
figures: $(INSTALLED)
	mkdir -p work/$(PROFILE)/notebooks
	for name in 06_eggcodec_figures 07_pro_figures 10_beyond_the_papers; do \
	    papermill notebooks/$$name.ipynb work/$(PROFILE)/notebooks/$$name.ipynb \
	        --no-progress-bar --stdout-file - --log-level WARNING \
	        -p profile_name $(PROFILE) -p published True || exit; \
	done

# Store the notebooks with new outputs.
chapters: $(INSTALLED)
	env python scripts/execute_notebooks.py

# Replace the weights in the package with the sample profile's.
weights: $(INSTALLED)
	env python scripts/update_weights.py

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
