"""The Python API is the command line: the same names, options and defaults."""

import inspect
import subprocess
import sys
import typing
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.main import get_command

import edgecnn
from edgecnn.cli import app
from specimens import ROOT, command

COMMANDS = get_command(app).commands
# These two are the runtime's `Classifier`, and the server around it.
FUNCTIONS = {name: {"eval": "evaluate", "parity": "check_parity"}.get(name, name) for name in COMMANDS}
del FUNCTIONS["predict"], FUNCTIONS["serve"]
STORED = ROOT / "tests/formats/v2"


def test_the_public_names_are_these():
    functions = (
        "assert_parity audit bench build check_parity evaluate export inspect open_data shrink train write_report"
    )
    classes = "Audit Check Dataset EdgecnnError Inspection Listener ParityResult Run Score ShrinkResult Timing"
    assert dir(edgecnn) == edgecnn.__all__ == classes.split() + functions.split()
    for name in edgecnn.__all__:
        assert f"`{name}" in (ROOT / "docs/python.md").read_text()
        assert getattr(edgecnn, name).__name__ == name
        assert f" import {name} as {name}\n" in Path(edgecnn.__file__).read_text(), "type checkers must see it too"


def test_importing_and_listing_the_names_loads_no_library():
    program = "import sys, edgecnn; dir(edgecnn); assert 'numpy' not in sys.modules; from edgecnn import *; "
    subprocess.run([sys.executable, "-c", program + "assert 'tensorflow' not in sys.modules"], check=True)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_takes_its_commands_options_with_the_same_defaults(name):
    function = getattr(edgecnn, FUNCTIONS[name])
    keywords = {key: p.default for key, p in inspect.signature(function).parameters.items() if key != "listener"}
    options = {}
    for option in COMMANDS[name].params:
        if option.name not in ("as_json", "verbose"):
            default = tuple(option.default) if isinstance(option.default, list) else option.default
            options[option.opts[0].lstrip("-").replace("-", "_")] = (
                inspect.Parameter.empty if option.required else default
            )
    assert keywords == options
    assert typing.Any not in typing.get_type_hints(function).values()


def test_build_hands_every_option_of_train_on(monkeypatch):
    names = inspect.signature(edgecnn.train).parameters.keys() - {"data", "label_column", "recipe", "out"}
    given = {name: object() for name in names}

    def train(*_, **options):
        raise LookupError(options)

    monkeypatch.setattr("edgecnn.commands.build.train", train)
    with pytest.raises(LookupError) as caught:
        edgecnn.build("mnist-sample", **given)
    assert caught.value.args == (given,)


@pytest.mark.parametrize("name", [*FUNCTIONS.values(), "assert_parity"])
def test_a_typo_is_refused_at_the_call(name):
    with pytest.raises(TypeError, match="unexpected keyword argument 'epoch'"):
        getattr(edgecnn, name)("nowhere", epoch=3)


def test_check_parity_writes_its_commands_reports(workspace):
    reports = {"junit": "parity.xml", "markdown": "summary.md", "report": "page.html"}
    edgecnn.assert_parity(STORED / "model.onnx", reference=STORED / "parity/reference.npz", **reports)
    assert ElementTree.parse("parity.xml").find("testsuite").get("failures") == "0"
    assert all("model.onnx" in Path(path).read_text() for path in reports.values())


def test_an_interrupted_build_resumes_on_its_own_data_and_makes_one_format(workspace, stripes):
    class Interrupter(edgecnn.Listener):
        def stepped(self, step, loss):
            if step == 30:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        edgecnn.build(stripes.data, "quick", steps=40, learning_rate=0.05, listener=Interrupter())
    result = command("build", "--resume", "--format", "tflite", "--c-array")
    assert result.exit_code == 0, result.output
    (run,) = Path("runs").iterdir()
    assert edgecnn.Run.open(run).recipe.learning_rate == 0.05
    assert [(run / name).exists() for name in ("model.tflite", "model.cc", "model.onnx")] == [True, True, False]
    assert f"edgecnn export {run}" in command("build", "--resume", "--out", run).stderr


def test_version_is_the_installed_one():
    assert command("--version").stdout == f"edgecnn {version('edgecnn')}\n"
