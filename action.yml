name: asiago
description: Builds a C or C++ project with asiago-cc, replays its known findings, fuzzes what has changed and uploads SARIF

inputs:
  build:
    description: Bash commands that build the programs. CC and CXX are set to asiago's compilers.
    required: true
  program:
    description: The executable to fuzz, or a folder of them
    required: true
  seeds:
    description: A file, folder or zip of inputs to start from
    default: ""
  time:
    description: How long to fuzz, for all programs together
    default: 10m
  jobs:
    description: How many workers to use
    default: auto
  base:
    description: The commit to compare with. By default it is the base of the pull request, and other events fuzz all the code.
    default: ""
  fail-on:
    description: Which findings fail the step, as for --fail-on
    default: ""
  options:
    description: More words for both `asiago replay` and `asiago fuzz`, such as `--accept FILE` or `-- @@`
    default: ""
  fuzz-options:
    description: More words for `asiago fuzz` alone, such as `--dict FILE`
    default: ""
  name:
    description: Tells the caches, artifacts and SARIF categories of several uses in one repository apart
    default: fuzz
  upload-sarif:
    description: Set it to false in a repository without code scanning
    default: "true"

outputs:
  out:
    description: The output folder
    value: ${{ steps.prepare.outputs.out }}
  sarif:
    description: The SARIF file, or nothing if no program has run
    value: ${{ steps.report.outputs.sarif }}

# Values reach the script through the environment alone, so no shell reads one as code.
runs:
  using: composite
  steps:
    - id: prepare
      shell: bash
      env:
        INPUT_NAME: ${{ inputs.name }}
        INPUT_PROGRAM: ${{ inputs.program }}
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" prepare'

    - id: installed
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.prepare.outputs.install }}
        key: ${{ steps.prepare.outputs.install-key }}

    - id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" install'

    - if: steps.installed.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.prepare.outputs.install }}
        key: ${{ steps.prepare.outputs.install-key }}

    - uses: actions/cache/restore@v4
      with:
        path: ${{ steps.prepare.outputs.state }}
        key: ${{ steps.prepare.outputs.state-prefix }}${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.prepare.outputs.state-prefix }}

    - id: build
      shell: bash
      env:
        INPUT_BUILD: ${{ inputs.build }}
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" build'

    - id: replay
      shell: bash
      env:
        STATE: ${{ steps.prepare.outputs.state }}
        INPUT_PROGRAM: ${{ inputs.program }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_OPTIONS: ${{ inputs.options }}
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" replay'

    - id: fuzz
      shell: bash
      env:
        STATE: ${{ steps.prepare.outputs.state }}
        INPUT_PROGRAM: ${{ inputs.program }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_FUZZ_OPTIONS: ${{ inputs.fuzz-options }}
        INPUT_SEEDS: ${{ inputs.seeds }}
        INPUT_TIME: ${{ inputs.time }}
        INPUT_JOBS: ${{ inputs.jobs }}
        INPUT_BASE: ${{ inputs.base }}
        PULL_REQUEST_BASE: ${{ github.event.pull_request.base.sha }}
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" fuzz'

    - uses: actions/cache/save@v4
      with:
        path: ${{ steps.prepare.outputs.state }}
        key: ${{ steps.prepare.outputs.state-prefix }}${{ github.run_id }}-${{ github.run_attempt }}

    - id: report
      shell: bash
      env:
        STATE: ${{ steps.prepare.outputs.state }}
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" report'

    - if: steps.replay.outputs.found == 'true' || steps.fuzz.outputs.found == 'true'
      uses: actions/upload-artifact@v4
      with:
        name: asiago-${{ inputs.name }}
        path: ${{ steps.report.outputs.archive }}
        overwrite: true

    - if: inputs.upload-sarif == 'true' && steps.report.outputs.sarif != ''
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.report.outputs.sarif }}
        category: asiago-${{ inputs.name }}

    - id: verdict
      if: steps.replay.outputs.found == 'true' || steps.fuzz.outputs.found == 'true'
      shell: bash
      run: |
        echo "::error::asiago has a finding that fails. Its input and a report are among this run's artifacts."
        exit 1
