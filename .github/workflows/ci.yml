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
  nox:
    name: ${{ matrix.session }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        session: [lint, tests, types, frameworks, clients, docs, site, package, compat, postgres, pythons]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The session `compat` unpacks each release from git history.
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          # The last one runs nox, and the session `pythons` finds the others.
          python-version: |
            3.13
            3.12
            3.11
      - name: Install PostgreSQL
        if: matrix.session == 'postgres' || matrix.session == 'compat'
        run: sudo apt-get update -qq && sudo apt-get install -y -qq postgresql
      - name: Allow the network namespace that keeps the coding clients offline
        if: matrix.session == 'clients'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: python -m pip install nox
      - run: nox -s "$SESSION"
        env:
          SESSION: ${{ matrix.session }}
