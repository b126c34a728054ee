name: Submission

# The job runs untrusted code, so it has no secrets and no write permission.
on: pull_request

permissions:
  contents: read

jobs:
  submission:
    runs-on: ubuntu-latest
    # Twice MAX_VERIFICATION_MINUTES in .ci/submission_rules.py.
    timeout-minutes: 90
    env:
      BASE: origin/${{ github.base_ref }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Apply the base branch's rules for paths and run times
        id: rules
        run: |
          git checkout "$BASE" -- .ci/submission_rules.py
          python -I .ci/submission_rules.py "$BASE" >> "$GITHUB_OUTPUT"
      - name: Check the model and verify one record
        if: steps.rules.outputs.is_submission == 'true'
        env:
          # The CUDA build of torch would take half of the runner's disk.
          UV_TORCH_BACKEND: cpu
        run: |
          pip install -c constraints.txt tox-uv
          tox -e submission -- "$BASE"
