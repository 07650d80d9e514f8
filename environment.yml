# From the repository root: micromamba create -f environment.yml (or conda env create)
name: pcl-kit
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[formats,test]
