---
# The same tools and versions as `make lint types`, which installs them.
repos:
  - repo: local
    hooks:
      - id: ruff
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: make types
        language: system
        files: ^plugins/
        pass_filenames: false
      - id: ansible-lint
        name: ansible-lint
        entry: make lint
        language: system
        types: [yaml]
        pass_filenames: false
