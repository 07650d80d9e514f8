# From the repository root: micromamba create -f environment.yml (or conda env create)
name: pcl-kit
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[formats,test]
