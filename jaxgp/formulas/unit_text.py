"""Units as people write them, put into pint's own spelling or refused.

Left to itself, pint makes a unit of almost any letters: `Nm` is a yarn count, and `ppt` a picopint.
"""

import functools
import re
import unicodedata
from typing import Any

lazy import pint

LONGEST_UNIT = 100

_PREFIX = "(?:da|[fpnμumcdhkMGT])"
_METRIC = re.compile(
    rf"{_PREFIX}(?:[mgsAKNJWCVFΩSHTLlPB]|Hz|Pa|Wb|Wh|Ah|VA|eV|Bq|Ci|Gy|Sv|Da|St|Oe|cd|lm|lx|sr|pc|yr|ly)"
    r"|[PE](?:[gJWB]|Wh|eV)|[fpnμum][MGU]|[kMG][aG]|[MG]t|mcg|hrs|yrs|lbs"
)
"""The short symbols that take a prefix or a plural."""
_RUN_TOGETHER = re.compile(rf"({_PREFIX}?(?:N|J|W|V|A|Pa)|kg|g(?=c))([cm]?m|(?<!g)s)")
"""Such as `Nm`, `mPas`, and the `Wm` of `Wm-2`."""
_AMBIGUOUS = re.compile(
    r"\b(?:k|kt|pH|Tm|AU|cp|dpi|mil|th|pp|bp|Nm3|[cmk]?ms(?=\^?-))\b|(?:W[ /(]+mK|g ?/[ (]*ms)(?![a-z])"
    r"|(?:°|\bdeg(?:rees?)?) ?[NESW]\b"
)
"""What pint would take for another unit than people often mean."""
_RESPELLINGS = {
    r"^\[(.*)\]$": r"\1",
    r"^(-|none|unitless)$": "",
    r"^/": "1/",
    r"(°|\bo(?=[CF])|\bdeg(?:rees?)?)[ _]?(?i:(C)(?:elsius)?|(F)(?:ahrenheit)?|(K)(?:elvin)?)\b": (
        lambda match: "deg" + (match[2] or match[3] or match[4]).upper()
    ),
    r"\b([cm]m|in) (?=Hg|H2O)": r"\1",
    r" per ": "/",
    r"\b(?:square|sq) (\w+)|(\w+) squared\b": r"\1\2**2",
    r"\bcubic (\w+)|(\w+) cubed\b": r"\1\2**3",
    r"\s*(\*\*|\^)\s*": "**",
    r"\s*([*/])\s*": r"\1",
    r"\s*[·⋅×]\s*|[-.](?=[^\W\d])|\s+": " ",
}
_FACTOR = re.compile(r"(?<![\w.])[^\W\d](?:\w|[-.](?=\d))*")
_POWER = re.compile(r"\*\*(?:-?[\d.]++|\([-\d./]+\))(?!\*\*)")


@functools.cache
def registry() -> Any:
    return pint.UnitRegistry()


def parse_unit(unit: Any) -> Any:
    """A `pint.Unit`. None, "", "1" and "-" are no unit."""
    text = "" if unit is None else str(unit).strip()
    try:
        if len(text) > LONGEST_UNIT:
            raise ValueError("it is too long")
        parsed = registry().parse_units(_respelled(text))
        registry().Quantity(0, parsed).to_root_units()  # pint reads `dB/km`, but cannot work with it
        return parsed
    except Exception as error:  # pint lets the errors of Python's tokenizer and its own assertions through
        cause = f": {error}" if isinstance(error, ValueError | AttributeError) else ""
        raise ValueError(f"{text[:LONGEST_UNIT]!r} is not a unit such as 'kg*m/s**2'{cause}") from None


def _respelled(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")  # ⁻² becomes -2
    if word := _AMBIGUOUS.search(text):
        raise ValueError(f"{word[0]!r} has several meanings; write its names in full, with * between them")
    for pattern, replacement in _RESPELLINGS.items():
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
    text = _FACTOR.sub(lambda match: _factors(match[0]), text)
    if sign := re.search(r"[^\w */().%‰°-]", text):
        raise ValueError(f"it has a {sign[0]!r}")
    bases = _POWER.sub("", text)
    if re.search(r"\*\*|(?<!\w)(?!1\b)\d", bases):
        raise ValueError("it has a number that is not the power of a unit")
    if re.search(r"/[^/*]* ", re.sub(r"\([^()]*\)", "x", bases)):
        raise ValueError("it is not clear how much the / divides by; use brackets, as in 'J/(kg K)'")
    return text


def _factors(word: str) -> str:
    """A word with spaces between its units, and `**` before their powers."""
    if _is_one_unit(word):
        return word
    factors = []
    for name, power in re.findall(r"([^\W\d]+)(-?\d+(?:\.\d+)?)?", word):
        if parts := _RUN_TOGETHER.fullmatch(name):
            name = " ".join(parts.groups())
        elif not _is_one_unit(name):
            raise ValueError(f"{name!r} is unknown or unclear; write it in full, or with * between units")
        factors.append(f"{name}**{power}" if power else name)
    return " ".join(factors)


def _is_one_unit(word: str) -> bool:
    if _RUN_TOGETHER.fullmatch(word) or (not registry().parse_unit_name(word) and word != "dimensionless"):
        return False
    stem = re.sub(f"^{_PREFIX}", "", word)
    stems = [other for other in (stem, word.removesuffix("s")) if len(other) > 2]
    return len(word) > 4 or bool(_METRIC.fullmatch(word)) or not _defined().isdisjoint([word, *stems])


@functools.cache
def _defined() -> frozenset[str]:
    """The names and symbols that pint knows without a prefix or a plural."""
    return frozenset(dir(registry()))
