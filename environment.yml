# The open-source route: PoCL runs the kernels on the CPU.
name: subdivlab
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - pocl
  - ocl-icd-system # shows the machine's GPU drivers too. Linux only: remove this line elsewhere
  - pyopencl>=2025.1
  - anywidget>=0.9.18
  - ipywidgets>=8.1
  - jupyterlab>=4
  - matplotlib-base>=3.8
  - numpy>=2
  - pillow
  - scipy>=1.13
  - pip
  - pip:
      - -e .[test] # which brings the other dependencies, such as OpenImageIO
