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

  # Much of the suite needs bash, `fork` or POSIX file modes, so these systems run a part of it.
  other-systems:
    name: tests on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: windows-2025
            selection: not privately_until_it_expires
          - os: macos-15
            more: tests/base/test_disk.py tests/curation/test_curation.py tests/store/test_contract.py
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install nox
      - run: >-
          nox -s tests -- -k "$SELECTION" ${{ matrix.more }}
          tests/base/test_{appending,converter,processes,prose,redaction,text,words}.py
          tests/calls/test_{jobs,powershell}.py
          tests/candidates
          tests/entries
          tests/hosts/test_{codex,hook,notes}.py
          tests/recall/test_briefing.py
          tests/reflex/test_{detection,progress}.py
          tests/swarm/test_loop.py
          tests/traces/test_examples.py
        env:
          SELECTION: ${{ matrix.selection }}
