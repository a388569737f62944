# Copy to .github/workflows/. It needs no TensorFlow: the reference file holds the original's answers.
# The gate reads the test pictures from where they were in this repository. If they are not in it, fetch them and
# add --data, or export with --embed-pictures.
# Set the repository variable EDGECNN_GIT_URL to where you keep edgecnn, and the paths to your export's.
name: parity
on: [push, pull_request]
permissions:
  contents: read
jobs:
  parity:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install "edgecnn[onnx] @ git+$EDGECNN_GIT_URL"
        env:
          EDGECNN_GIT_URL: ${{ vars.EDGECNN_GIT_URL }}
      - name: Prove the export
        run: >-
          edgecnn parity models/model.onnx --reference models/parity/reference.npz
          --junit parity.xml --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: parity
          path: parity.xml
