# Fuzzes the lines that a pull request changes. Copy it to .github/workflows/, set the repository
# variable ASIAGO_REPOSITORY to asiago's git URL, and adapt the step that builds.
name: fuzz
on: pull_request

permissions:
  contents: read

env:
  PROGRAM: build/parser-fuzzer
  SEEDS: fuzz/seeds
  TIME: 10m

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      # This is the merge of the pull request into its base, so the first parent is the base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2

      # Only the units that have changed since are instrumented again.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/asiago
          key: asiago-${{ github.sha }}
          restore-keys: asiago-

      - name: Install
        env:
          REPOSITORY: ${{ vars.ASIAGO_REPOSITORY }}
        run: |
          git clone --depth 1 "$REPOSITORY" "$RUNNER_TEMP/asiago"
          cd "$RUNNER_TEMP/asiago"
          scripts/setup.sh
          cargo install --locked --path crates/asiago

      - name: Build
        run: |
          CC=asiago-cc CXX=asiago-c++ cmake -B build
          cmake --build build --parallel

      - name: Fuzz
        run: |
          git diff HEAD~1 > change.patch
          # A change may touch none of the program's code, and then all of it is fuzzed.
          if asiago targets "$PROGRAM" --diff change.patch; then set -- --diff change.patch; fi
          asiago fuzz "$PROGRAM" --seeds "$SEEDS" --time "$TIME" --stop-on-finding "$@"

      - name: Report
        if: failure() && hashFiles('asiago-out/asiago.json') != ''
        run: asiago report asiago-out --html asiago-out/report.html --sarif asiago-out/findings.sarif

      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: findings
          path: asiago-out
