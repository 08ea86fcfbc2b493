import importlib.metadata
import io
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import jaxgp
from jaxgp.cli import app

ROWS = [
    (w, h, w * h) for w, h in [(1.5, 2), (2.25, -3), (4, 1.5), (1200.5, 0.25), (7, 3.5), (0.5, 9), (3, 3.25)]
]
BODY = "".join(f"{w},{h},{area}\n" for w, h, area in ROWS)
CLEAN = "width,height,area\n" + BODY


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, table=CLEAN, stdin=None):
        (tmp_path / "t.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
        return CliRunner().invoke(app, command.split(), stdin, catch_exceptions=False)

    return run


def test_fit_then_show_and_predict(run, tmp_path):
    fitted = run("fit t.csv --target area --output m.json --max-time 60 --seed 3")
    assert (fitted.stdout.splitlines()[-1], fitted.stderr) == ("width*height", "")
    assert run("show m.json").stdout == fitted.stdout
    predicted = run("predict m.json t.csv", "note,Height,width\na,2,3\nb,,1\nc,0.5,5\n,,\nd,1,1\n\n")
    assert predicted.stdout == "prediction\n6\nNaN\n2.5\nNaN\n1\n"
    assert "column 'Height', first at row 3" in predicted.stderr
    run("predict m.json t.csv --output p.csv --index 0")
    assert len(pd.read_csv(tmp_path / "p.csv")) == len(ROWS)


def test_parquet(run, tmp_path):
    pd.DataFrame(ROWS, columns=["width", "height", "area"]).to_parquet(tmp_path / "t.parquet")
    assert run("fit t.parquet -t area").stdout == run("fit t.csv -t area").stdout


def test_every_command_reads_standard_input_and_a_chosen_sheet(run, tmp_path):
    frame = pd.DataFrame(ROWS, columns=["width", "height", "area"]).assign(day=range(len(ROWS)))
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        (2 * frame).to_excel(book, sheet_name="Old", index=False)
        frame.to_excel(book, sheet_name="New", index=False)
    text = frame.to_csv(index=False)
    for command in "fit {} -t area -o m.json", "predict m.json {}", "forecast {} -t day --lags 1":
        assert (expected := run(command.format("t.csv"), text).stdout)
        assert run(command.format("-"), stdin=text).stdout == expected
        assert run(command.format("t.xlsx --sheet new")).stdout == expected
        assert "'Old', 'New'. Choose one with --sheet" in run(command.format("t.xlsx")).stderr


def test_chosen_columns_and_weights_reach_the_search(run):
    table = "width,height,area,twin,trust\n" + "".join(f"{w},{h},{a},{a},1\n" for w, h, a in ROWS)
    result = run("fit t.csv -t area --columns width --columns height --weight trust", table + "1,1,99,,0\n")
    assert (result.stdout.splitlines()[-1], result.stderr) == ("width*height", "")


def test_predict_needs_only_the_columns_in_use_even_from_a_model_of_an_array(run, tmp_path):
    jaxgp.SymbolicRegressor(random_state=0).fit([row[:2] for row in ROWS], [2 * row[1] for row in ROWS]).save(
        tmp_path / "m.json"
    )
    assert run("predict m.json t.csv", "x1\n\n4\n").stdout == "prediction\nNaN\n8\n"
    pd.DataFrame({"other": ["a", "b"]}).to_parquet(tmp_path / "t.parquet")
    for table in "t.csv", "t.parquet":
        constant = run(f"predict m.json {table} --index 0", "other\na\nb\n").stdout.split()
        assert len(constant) == 3 and constant[1] == constant[2] != "NaN"


def test_the_output_cannot_replace_a_file_that_is_standard_input(run, tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN)
    with (tmp_path / "t.csv").open() as file:
        command = [sys.executable, "-m", "jaxgp", "fit", "-", "-t", "area", "-o", "t.csv"]
        assert b"would overwrite" in subprocess.run(command, stdin=file, capture_output=True).stderr


def test_what_is_left_out_is_reported(run):
    table = ",site,width,height,area\n" + "".join(f"{i},north,{row}\n" for i, row in enumerate(BODY.split()))
    result = run("fit t.csv -t area", table + "7,south,n/a,1,2\n8,south,1,inf,2\n")
    assert result.stdout.endswith("width*height\n")
    assert result.stderr.splitlines() == [
        "Skipped the column '': it has no name",
        "Skipped the column 'site': it holds text, such as 'north'",
        "If that column tells experiments apart, name it with --group-by",
        "Skipped 1 row with NaN, text or an empty cell in column 'width', first at row 9",
        "Skipped 1 row with infinity in column 'height', first at row 10",
    ]


def test_a_column_can_be_dropped(run):
    assert "height" not in run("fit t.csv -t area --drop Height --max-time 0.1").stdout


def test_an_ambiguous_mark_needs_the_option(run):
    assert "--decimal" in run("fit t.csv -t y", "x;y\n1.234;5\n12.500;7\n950;9\n").stderr
    table = "x;y\n1;1,500\n2;3,000\n3;4,500\n5;7,500\n"
    assert "--decimal" in run("fit t.csv -t y", table).stderr
    assert run("fit t.csv -t y --decimal ,", table).stdout.endswith("3*x/2\n")
    assert run("fit t.csv -t y --decimal .", table).stdout.endswith("1500.0*x\n")


@pytest.mark.parametrize(
    ("command", "table", "cause"),
    [
        ("fit t.csv -t aera", CLEAN, "no column 'aera'. Did you mean 'area'?"),
        ("fit none.csv -t area", CLEAN, "none.csv: No such file"),
        ("fit t.csv -t area", "", "is empty"),
        ("fit t.csv -t area", "width,area\n", "is empty"),
        ("fit t.csv -t area", "area\n1\n2\n", "no column of numbers besides"),
        ("fit t.csv -t area", "w,area\n1,big\n2,small\n", "'area' has no numbers"),
        ("fit t.csv -t area", "w,area\n1,\n,2\n", "no row with a number in every column"),
        ("fit t.csv -t area", "w,w,area\n1,2,3\n", "two columns named 'w'"),
        ("fit t.csv -t area", CLEAN + "1,2,3,4\n", "does not match its header"),
        ("fit t.csv -t area", CLEAN + "1,(2),3\n", "'(2)' in column 'height', row 9, is not a plain number"),
        ("fit t.csv -t area", "w;area\n1,5;2.25\n", "another decimal mark than the rest"),
        ("fit t.csv -t area", CLEAN.encode("utf-16"), "not a table in UTF-8"),
        ("fit t.csv -t area --operators +,sine", CLEAN, "Unknown operator 'sine'"),
        ("fit t.csv -t area -o t.csv", CLEAN, "would overwrite the input"),
        ("fit t.csv -t area -o none/m.json", CLEAN, "Cannot write"),
        ("fit t.csv -t area --columns widht", CLEAN, "Did you mean 'width'?"),
        ("fit t.csv -t area --columns width --drop Width", CLEAN, "cannot be both chosen and dropped"),
        ("fit t.csv -t area --sheet Data", CLEAN, "is not a workbook"),
        ("fit t.csv -t area --decimal ,", CLEAN, "than --decimal gives"),
        ("fit - -t area", CLEAN, "standard input is empty"),
        ("show t.csv", CLEAN, "not a valid jaxgp model"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_ends_with_its_cause_and_no_traceback(run, command, table, cause):
    result = run(command, table)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


def test_a_name_never_reaches_the_terminal_as_markup_or_control_codes(run):
    printed = run("fit t.csv -t area", CLEAN.replace("width", "[red]\x1b[2J")).stdout
    assert printed.endswith("`[red]\\x1b[2J`*height\n")


def test_help_imports_no_heavy_library():
    heavy = {"jax", "numpy", "pandas", "pyarrow", "sklearn", "sympy"}
    script = f"import sys, jaxgp.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_gmdh_network_is_fitted_shown_and_used(run):
    table = "a,b,y\n" + "".join(f"{a},{b},{a * b}\n" for a in range(6) for b in range(5))
    fitted = run("fit t.csv -t y --strategy gmdh -o m.json", table).stdout
    assert fitted.splitlines()[-1].startswith("prediction = ")
    assert run("show m.json").stdout == fitted
    assert float(run("predict m.json t.csv", "b,a\n1.5,3\n").stdout.split()[1]) == pytest.approx(4.5)


def test_forecast_with_an_outside_column_and_a_backtest(run):
    pay, rows, total = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7], [], 0
    for day, amount in enumerate(pay):
        rows.append(f"2020-01-{day + 1:02},{amount},{(total := total + amount)}\n")
    table = "date,pay,total\n" + "".join(rows) + "2020-01-15,10,\n2020-01-16,20,\n"
    result = run("forecast t.csv -t total --lags 1 --steps 2 --outside pay --backtest 3", table)
    assert result.stdout == "step,forecast\n1,78.0\n2,98.0\n"
    assert "Backtest of 2 forecasts 2 ahead: RMSE 0;" in result.stderr
    assert "lag1 + pay" in result.stderr
    assert (
        "3 steps need the outside columns"
        in run("forecast t.csv -t total --steps 3 --outside pay", table).stderr
    )
    assert "gap at row 3" in run("forecast t.csv -t total", table.replace(",1,4\n", ",1,\n")).stderr


ERRORS = np.random.default_rng(0).normal(0, 0.01, 30)
NOISY = "t,y\n" + "".join(f"{t},{5 * 0.8**t + error}\n" for t, error in enumerate(ERRORS))


def test_json_a_plot_and_exports_describe_the_same_model(run, tmp_path):
    command = (
        "fit t.csv -t y -o m.json --json --plot f.png --generations 25 --loss huber --unit t=s --unit y=V"
    )
    fitted = run(command, NOISY)
    facts, model = json.loads(fitted.stdout), jaxgp.load(tmp_path / "m.json")
    assert facts == json.loads(run("show m.json --json").stdout)
    assert facts["formula"] == facts["front"][facts["chosen"]]["equation"] == str(model.formula_)
    assert [constant["unit"] for constant in facts["constants"].values()] == ["V", "1/s"]
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")
    assert run("export m.json --to c").stdout == model.export("c")
    run("export m.json --to latex-table -o front.tex")
    assert (tmp_path / "front.tex").read_text().strip() == model.latex_table().strip()


def test_a_known_formula_is_fitted_and_predicts_with_intervals(run, tmp_path):
    fitted = run("fit t.csv -t y -o m.json --formula a*b**t --start a=1 --start b=0.5", NOISY)
    assert re.fullmatch(r"[45]\.\d+\*0\.[78]\d+\*\*t", fitted.stdout.splitlines()[-1])
    predicted = pd.read_csv(io.StringIO(run("predict m.json t.csv --interval 0.9", "t\n1\nn/a\n").stdout))
    low, high = jaxgp.load(tmp_path / "m.json").predict_interval([[1]], 0.9)
    assert predicted.iloc[0].tolist() == pytest.approx([(low[0] + high[0]) / 2, low[0], high[0]])
    assert predicted.iloc[1].isna().all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--plot f.bmp", "must end in .png"),
        ("-o m.png --plot m.png", "a file of their own"),
        ("--constraints {sin:1}", "--constraints is not JSON"),
        ("--formula a*width --max-time 3", "--max-time does not apply to --formula"),
        ("--formula a*width --start a", "--start takes name=value"),
        ("--strategy gmdh --guess width", "--guess does not apply to gmdh"),
        ("--unit width=m", "no unit for 'height'"),
    ],
)
def test_bad_options_of_fit_are_named(run, options, cause):
    failed = run(f"fit t.csv -t area {options}")
    assert failed.exit_code == 1 and cause in failed.stderr


def test_bench_prints_a_speed_for_each_mix_and_call(run):
    header, *lines = run("bench --rows 100 --formulas 8").stdout.splitlines()
    assert header.endswith("nodes a second") and len(lines) == 4
    assert all(float(line.split()[-1]) > 0 for line in lines)


def test_a_folder_of_parquet_parts_is_one_table(run, tmp_path):
    frame = pd.DataFrame(ROWS, columns=["width", "height", "area"])
    (tmp_path / "t.parquet").mkdir()
    for name, part in {"a": frame[:3], "b": frame[3:]}.items():
        part.to_parquet(tmp_path / "t.parquet" / name, index=False)
    assert run("fit t.parquet -t area").stdout == run("fit t.csv -t area").stdout


def test_a_gap_in_a_column_that_a_known_formula_does_not_use_costs_no_row(run):
    fitted = run("fit t.csv -t y --formula a*x --json", "x,y,z\n1,2,\n2,4,\n3,6,1\n4,8,1\n5,21,1\n")
    assert json.loads(fitted.stdout)["constants"]["a"]["value"] == pytest.approx(165 / 55)
    assert fitted.stderr == ""


def test_the_version_is_the_packages(run):
    assert run("--version").stdout == f"jaxgp {importlib.metadata.version('jaxgp')}\n"


def test_a_table_of_dates_is_fitted_and_predicted_from(run):
    table = "date,co2\n" + "".join(f"1970-01-{day + 1:02},{2 * day + 300}\n" for day in range(20))
    assert "days since 1970" in run("fit t.csv -t co2 --formula a*date+b -o m.json", table).stderr
    later = "Date,café\n01/02/1970,a\n,b\n".encode("cp1252")
    predicted = run("predict m.json t.csv --encoding cp1252 --date-format %d/%m/%Y", later).stdout.split()
    assert float(predicted[1]) == pytest.approx(362) and predicted[2:] == ["NaN"]
