name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  quick:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # With CI=true, a test fails for want of the third-party data. Here it is to be skipped.
      - run: env -u CI make lint quick

  all:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    # .ci/run installs Debian's packages, as root.
    container: python:3.11-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: env -u CI .ci/run
