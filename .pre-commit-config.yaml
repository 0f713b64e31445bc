# The hooks run the tools of the active environment, so they are the ones that .ci/run uses: see CONTRIBUTING.md.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types_or: [python, jupyter]
        require_serial: true
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types_or: [python, jupyter, markdown]
        require_serial: true
      - id: layers
        name: layers import one way
        entry: lint-imports
        language: system
        files: ^(subdivlab/.*\.py|pyproject\.toml)$
        pass_filenames: false
      - id: api-page
        name: docs/api.md follows the docstrings
        entry: python docs/api.py
        language: system
        files: ^(subdivlab/.*\.py|docs/api\.(py|md))$
        pass_filenames: false
      - id: conflict-markers
        name: no conflict markers
        entry: '^(<{7}|>{7}) '
        language: pygrep
        types: [text]
      - id: notebook-state
        name: no widget state or home folders in notebooks
        entry: 'widget-state\+json|/home/|/Users/'
        language: pygrep
        types: [jupyter]
