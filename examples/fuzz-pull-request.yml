# Copy it to .github/workflows/, put the owner of asiago's repository and a commit in place of OWNER and
# COMMIT, and adapt the inputs. It needs no secret and no variable, so pull requests from forks can run it.
name: fuzz
on:
  # Fuzzes the lines that change.
  pull_request:
  # Fuzzes all the code, and leaves the corpus that pull requests start from.
  push:
    branches: [main]

permissions:
  actions: read
  contents: read
  security-events: write

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false

      - uses: OWNER/asiago@COMMIT
        with:
          build: |
            cmake -B build
            cmake --build build --parallel
          program: build/fuzz
          time: 10m
