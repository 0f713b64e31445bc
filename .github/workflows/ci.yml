name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-latest
    # Debian has every package that .ci/run asks for, while Ubuntu's Chromium is a snap.
    container:
      image: python:3.11-bookworm
      options: --shm-size=1g
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # .ci/run installs from a clone of this checkout
      - name: Let git read a checkout that another user owns
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          git config --global --add safe.directory "$GITHUB_WORKSPACE/.git"
      - name: Lint and test
        run: .ci/run
