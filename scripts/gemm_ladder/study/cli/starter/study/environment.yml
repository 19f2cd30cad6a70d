# conda env create --file environment.yml && conda activate gemm-ladder
name: gemm-ladder
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - nsight-compute=2025.3
  - pip:
      - --requirement requirements.lock
      - gemm-ladder==VERSION
      - ORIGIN
