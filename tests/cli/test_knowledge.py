import io
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from jaxgp.cli import app

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": rng.uniform(1, 3, 30), "z": rng.uniform(1, 3, 30), "lot": ["=a", "b,c", "7"] * 10})
TABLE = TABLE.assign(y=TABLE.x**2 * np.tile([2, 3, 5], 10), area=TABLE.x * TABLE.z)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("t.csv", index=False)
    return lambda command: CliRunner().invoke(app, command.split(), catch_exceptions=False)


def predicted(run, options=""):
    return pd.read_csv(io.StringIO(run(f"predict m.json t.csv {options}").stdout))


@pytest.mark.parametrize("how", ["--columns x", "--formula c0*x**p --shared p --start c0=1 --start p=1"])
def test_groups(run, how):
    assert run(f"fit t.csv -t y --group-by Lot -o m.json {how}").stdout.endswith("\nc0*x**2\n")
    np.testing.assert_allclose(predicted(run, "--interval 0.9").high, TABLE.y)
    assert json.loads(run("show m.json --json").stdout)["constants"]["b,c"]["c0"] == pytest.approx(3)
    assert run("export m.json --to text --group 7").stdout == "5*x**2\n"


def test_a_template_and_shapes(run):
    facts = json.loads(run("fit t.csv -t area --template x*f(z) --json").stdout)
    assert facts["functions"] == {"f": "z"}
    falling = run(
        "fit t.csv -t area --columns x --monotonic x=-1 --domain x=0: --target-range 0: --generations 1"
    )
    assert "x" not in falling.stdout.splitlines()[-1]


def test_several_targets(run):
    assert (
        run("fit t.csv -t area -t z --drop y --generations 1 -o m.json").stdout.splitlines()[-1][:3] == "z: "
    )
    assert list(predicted(run)) == ["prediction_area", "prediction_z"]
    assert "one of 'area', 'z'" in run("export m.json --to c").stderr
    assert "double predict" in run("export m.json --to c --of z").stdout


def test_classes_stay_text(run):
    assert "log loss" in run("fit t.csv -t lot --classify --generations 1 -o m.json").stdout
    result = predicted(run)
    assert set(result.prediction) == {"'=a", "b,c", "7"}
    np.testing.assert_allclose(result[["probability_=a", "probability_b,c", "probability_7"]].sum(axis=1), 1)
    assert json.loads(run("show m.json --json").stdout)["classes"] == ["7", "=a", "b,c"]


def test_features(run):
    run("fit t.csv -t area --drop y --features 2 -o m.json")
    assert np.corrcoef(predicted(run).feature_0, TABLE.area)[0, 1] == pytest.approx(1)
    assert run("export m.json --to text --of 0").stdout.endswith("*x*z\n")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--classify --group-by lot", "--group-by does not apply to --classify"),
        ("--shared a", "--shared does not apply to a search"),
        ("--target-range 0", "takes low:high"),
        ("-t z --plot p.png", "one target at a time"),
        ("-t y", "each target once"),
    ],
)
def test_refusals(run, options, cause):
    assert cause in run(f"fit t.csv -t y {options}").stderr
