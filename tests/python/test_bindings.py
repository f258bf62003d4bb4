"""The bindings against the command line, their stubs, and the notebooks."""

import ast
import io
import json
import os
import re
import signal
import subprocess
import threading
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest

import bbpflow as bf

ROOT = Path(__file__).parents[2]
TEACHER = bf.Teacher.power_law(3, 1.0)
RANDOM = bf.RandomStart(TEACHER, 400, 4, 0.5)
NEAR = bf.SeparatedState.near_teacher(TEACHER, 400, 0.25 * TEACHER.strengths / 256)
TRAINING = bf.Training(exponent=0.75, eta=0.01, batch=500, replicas=3, seed=7)
MODEL = "--dim 400 --modes 3 --seed 7"
FROM_RANDOM = f"{MODEL} --width 4 --init-scale 0.5"
FROM_NEAR = f"{MODEL} --chi0 {0.25 / 256}"
STEP = "-a 0.75 --eta 0.01 --batch 500"

pytestmark = pytest.mark.filterwarnings("ignore::bbpflow.TheoryWarning")


def printed(arguments):
    command = [os.environ["BBPFLOW_COMMAND"], *arguments.split()]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def table(arguments):
    return np.genfromtxt(io.StringIO(printed(arguments)), delimiter=",", names=True)


def stub_keys(name):
    classes = {node.name: node for node in STUB.body if isinstance(node, ast.ClassDef)}
    own = {line.target.id for line in classes[name].body}
    return own.union(*(stub_keys(base.id) for base in classes[name].bases if base.id in classes))


STUB = ast.parse(Path(bf.__file__).with_name("_core.pyi").read_text())


def test_curves_are_those_of_the_command_line():
    flow = bf.flow(RANDOM, np.array([0.0, 2.0]), TRAINING)
    expected = table(f"flow {FROM_RANDOM} -a 0.75 --times 0,2")
    assert (flow["risk"] == expected["risk"]).all()
    assert (flow["overlaps"][:, 2] == expected["r_3"]).all()

    trained = bf.simulate(RANDOM, np.array([5, 50]), TRAINING, keep_states=True)
    expected = table(f"simulate {FROM_RANDOM} {STEP} --replicas 3 --steps 5,50")
    assert (trained["risk_se"] == expected["risk_se"]).all()
    assert (trained["overlaps"][:, 1] == expected["r_2"]).all()
    assert len(trained["states"]) == 2

    for start, options in [(RANDOM, FROM_RANDOM), (NEAR, FROM_NEAR)]:
        predicted = bf.mean_field(start, [5, 50], TRAINING)
        assert (
            predicted["risk"] == table(f"meanfield {options} {STEP} --steps 5,50")["risk"]
        ).all()

    # The mode scales pass through a square root on their way to the weights and back.
    curve = bf.volterra(NEAR, [5, 50], TRAINING)
    assert curve["tau"] == pytest.approx(
        table(f"volterra {FROM_NEAR} {STEP} --steps 5,50")["tau"], rel=1e-10
    )
    best = bf.best_constant(NEAR, TRAINING, steps=50, exponent=0.75)
    options = f"{FROM_NEAR} --batch 500 --steps 50"
    assert best["risk"] == pytest.approx(
        float(table(f"volterra {options} -a 0.75 --best eta")["risk"])
    )
    found = bf.control(NEAR, 50, TRAINING, confirm=True)
    assert found["schedule"].exponents == pytest.approx(
        table(f"control {options} --eta 0.01")["a"], abs=1e-6
    )

    results = {
        "_Flow": flow,
        "_Simulation": trained,
        "_MeanField": predicted,
        "_Volterra": curve,
        "_Constant": best,
        "_Control": found,
    }
    assert {name: set(result) for name, result in results.items()} == {
        name: stub_keys(name) for name in results
    }


def test_spectra_exits_and_checks_are_those_of_the_command_line(tmp_path):
    for matrix in ["weight", "gradient", "hessian"]:
        spectrum = bf.spectrum(RANDOM.draw(7), matrix)
        expected = json.loads(printed(f"spectrum {FROM_RANDOM} --matrix {matrix}"))
        assert spectrum["edges"].tolist() == expected["edges"]
        assert spectrum["residues"].tolist() == [
            outlier["residue"] for outlier in expected["outliers"]
        ]

    exits = bf.exits(RANDOM, [6], TRAINING)
    expected = table(f"exits {FROM_RANDOM} {STEP} --replicas 3 --times 6")
    assert (exits["theory"]["exit"] == expected["t_theory"]).all()
    assert (exits["simulation"]["exit"] == expected["t_sim"]).all()

    report = bf.check(RANDOM, 20, TRAINING, links=["meanfield"], out=tmp_path)
    assert report == json.loads(
        printed(f"check {FROM_RANDOM} {STEP} --replicas 3 --steps 20 --links meanfield --json")
    )
    assert (tmp_path / "check.png").exists()
    with pytest.raises(ValueError, match="already exists"):
        bf.check(RANDOM, 20, TRAINING, out=tmp_path)

    results = {
        "_Spectrum": spectrum,
        "_Exits": exits,
        "_ExitSide": exits["theory"],
        "_Check": report,
    }
    assert {name: set(result) for name, result in results.items()} == {
        name: stub_keys(name) for name in results
    }


def test_arrays_may_have_any_layout():
    weights = np.arange(12, dtype=np.float32).reshape(2, 6).T / 8
    state = bf.FrameState.from_weights(TEACHER, weights)
    assert state.gram() == pytest.approx(weights.T @ weights)


def test_failures_have_their_own_classes():
    with pytest.raises(ValueError, match="ProMO"):
        bf.mean_field(RANDOM, [1], bf.Training(promo="sine", promo_steps=5))
    with pytest.raises(ValueError, match="no SAM"):
        bf.mean_field(RANDOM, [1], bf.Training(exponent=1, sam_radius=0.1))
    with pytest.raises(ValueError, match="no momentum"):
        bf.mean_field(RANDOM, [1], bf.Training(momentum=0.9))
    with pytest.raises(bf.ComputationFailed, match="diverged"):
        bf.simulate(RANDOM, [100], bf.Training(exponent=1, eta=100))
    with pytest.raises(TypeError, match="start must be"):
        bf.flow(np.ones((4, 2)), [1])
    with pytest.warns(bf.TheoryWarning, match="bias"):
        bf.volterra(NEAR, [1000], bf.Training(exponent=0, eta=1e-3))


def test_a_long_call_frees_the_interpreter_and_answers_ctrl_c():
    # The timer's thread can run only while the call has released the GIL.
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        bf.simulate(RANDOM, [10**9], TRAINING)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert bf.simulate(RANDOM, [1], TRAINING)["risk"] > 0


def test_the_stubs_name_the_parameters_of_each_function():
    functions = [(bf, node) for node in STUB.body if isinstance(node, ast.FunctionDef)]
    assert {node.name for _, node in functions} == {
        name for name in bf.__all__ if name.islower()
    } - {"__version__"}
    for node in STUB.body:
        if isinstance(node, ast.ClassDef) and node.name in bf.__all__:
            functions += [
                (getattr(bf, node.name), line)
                for line in node.body
                if isinstance(line, ast.FunctionDef)
            ]
    for owner, node in functions:
        member = getattr(owner, node.name)
        if not isinstance(member, property):
            signature = member.__doc__.splitlines()[0]
            assert re.findall(r"(\w+): ", signature) == [
                argument.arg for argument in node.args.args + node.args.kwonlyargs
            ]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_documented_programs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (program,) = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    exec(program, {})


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_the_notebooks_run(path):
    notebook = nbclient.execute(nbformat.read(path, as_version=4))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
