import re

import pytest

import reference
from jaxgp import SymbolicRegressor
from jaxgp.formulas.unit_text import parse_unit, registry

SPELLINGS = {
    "meter**3/second": "m3/s; m³/s; m^3 / s; m3 s-1; m3.s-1; m3s-1; [m3/s]; cubic meters per second",
    "meter/second**2": "m s-2; m s⁻²; m s^−2; m/s/s; m*s**(-2); meters per second squared",
    "newton*meter": "Nm; N m; N·m; N.m; N-m; N × m",
    "kilogram/meter**3": "kg m-3; kgm-3; kg/m3; kg.m-3",
    "watt/meter**2/kelvin": "W m-2 K-1; Wm-2K-1; W/(m2K); W/(m²·K); W/m2/K",
    "degree_Celsius": "°C; ℃; ºC; ° C; degC; deg C; degrees Celsius; degree_Celsius",
    "delta_degree_Celsius/minute": "°C/min; degC min-1",
    "millipascal*second": "mPas; mPa s",
    "millimeter/hour": "mm/h; mm hr-1",
    "millimeter_Hg": "mmHg; mm Hg",
    "microgram/liter": "µg/L; μg l-1; ug/L",
    "millivolt/millisecond": "mV/ms",
    "meter**0.5": "m^0.5; m^(1/2)",
    "1/second": "/s; 1/s; s-1",
    "centimeter_H2O": "cmH2O; cm H2O",
    "dimensionless": "1; -; ; dimensionless",
}
REFUSED = (
    "ms-1; kms⁻¹; W/mK; W/(mK); kg/ms; Nm3/h; ppt; pct; mb; pa; kt; AU; pH; kgs; k; J/kg K; J/kg·K; W/m2K"
)
REFUSED += "; L/100km; 10^3 m; m,s; dB/km; m s -1; m 2; m9**9**9; (9)**9; (9*m)**999999999; m/; deg N; USD"


@pytest.mark.parametrize("meant", SPELLINGS)
def test_the_usual_spellings_are_taken(meant):
    for text in SPELLINGS[meant].split("; "):
        assert parse_unit(text) == registry().parse_units(meant), text


@pytest.mark.parametrize("text", REFUSED.split("; "))
def test_what_could_be_misread_is_refused_by_name(text):
    with pytest.raises(ValueError, match=re.escape(repr(text))):
        parse_unit(text)


def test_a_model_says_how_it_read_its_units():
    X = reference.table(50, 1, 3)[:, :2]
    model = SymbolicRegressor(generations=3).fit(X, X.prod(axis=1), X_units=["N", "m"], y_units="Nm")
    assert str(model.formula_) == "x0*x1"
    assert (model.X_units_, model.y_units_) == ({"x0": "newton", "x1": "meter"}, "meter * newton")
