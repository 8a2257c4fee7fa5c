# conda env create -f environment.yml && conda activate eggpro && dvc repro
# conda-forge gives Python and the compilers; the packages are the pinned ones that `make` installs.
name: eggpro
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - make
  - c-compiler
  - cxx-compiler
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
