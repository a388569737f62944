# Lets a new version of the model through if it is provably less than 5 points worse than the one in production.
# 500 test pictures decide that. With more, lower --max-drop: an unproven verdict says how far.
# candidate/ needs model.onnx and the run's pictures.npz, so that what the new model has learned is left out.
# Set it up as parity.yml says.
name: retrained
on:
  pull_request:
    paths: ["candidate/**"]
permissions:
  contents: read
jobs:
  retrained:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install "edgecnn[onnx] @ git+$EDGECNN_GIT_URL"
        env:
          EDGECNN_GIT_URL: ${{ vars.EDGECNN_GIT_URL }}
      - name: Compare with production
        run: >-
          edgecnn parity candidate/model.onnx --retrained --reference production/parity/reference.npz
          --max-drop 5% --markdown "$GITHUB_STEP_SUMMARY"
