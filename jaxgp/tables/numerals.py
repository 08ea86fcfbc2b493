"""Text as numbers, however different countries write them, and what kind of cell each one is."""

import contextlib
import enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Kind(enum.IntEnum):
    NUMBER = 0
    POINT = 1
    """A number only if the decimal mark is a point, such as 1.5 or 1,234,567."""
    COMMA = 2
    POINT_OR_GROUP = 3
    """Such as 1.234. Until the decimal mark is known, the mark in it is taken for that."""
    COMMA_OR_GROUP = 4
    EMPTY = 5
    MISSING = 6
    WORD = 7
    UNREAD = 8
    """Text with digits, which may be a number that we fail to read."""
    TOTAL = 9
    DATE = 10


SURE = {".": Kind.POINT, ",": Kind.COMMA}
DOUBTFUL = {".": Kind.POINT_OR_GROUP, ",": Kind.COMMA_OR_GROUP}
OTHER_MARK = {".": ",", ",": "."}
TOTAL = "(grand |sub[- ]?)?totals?"
_GAPS = "'’ \xa0\u2009\u202f"
_EITHER = "^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_MISSING = r"(?i)^(n/?a|<na>|-?nan|null|none)$|^(-?1\.)?#"
_NAMED = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_GLANCE = 32


def parse_text(cells: pa.Array, decimal: str | None, is_one_column: bool) -> tuple[np.ndarray, np.ndarray]:
    """Values, which are NaN where a cell is no number, and kinds."""
    cells = pc.ascii_trim_whitespace(cells.fill_null("") if cells.null_count else cells)
    is_plain = _ends_in_a_digit(cells)
    with contextlib.suppress(ValueError):
        if is_plain.all():
            return _plain(cells, decimal, can_glance=True)
        values, kinds = np.empty(len(cells)), np.empty(len(cells), np.uint8)
        values[is_plain], kinds[is_plain] = _plain(cells.filter(is_plain), decimal, is_one_column)
        values[~is_plain], kinds[~is_plain] = _any_form(cells.filter(~is_plain), decimal)
        return values, kinds
    return _any_form(cells, decimal)


def _ends_in_a_digit(cells: pa.Array) -> np.ndarray:
    _, offsets, letters = cells.buffers()
    ends = np.frombuffer(offsets, np.int32, len(cells) + 1)
    last = np.frombuffer(letters or b" ", np.uint8).take(ends[1:] - 1)
    return (ends[1:] > ends[:-1]) & (last >= ord("0")) & (last <= ord("9"))


def _plain(cells: pa.Array, decimal: str | None, can_glance: bool) -> tuple[np.ndarray, np.ndarray]:
    """The quick way, for ungrouped numbers that share a mark. Anything else raises ValueError."""
    letters = bytes(cells.buffers()[2] or b"")
    mark = decimal or ("," if b"," in letters else ".")
    if OTHER_MARK[mark].encode() in letters:
        raise ValueError
    pointed = cells
    if mark == ",":
        buffers = [*cells.buffers()[:2], pa.py_buffer(letters.replace(b",", b"."))]
        pointed = pa.Array.from_buffers(pa.string(), len(cells), buffers)
    pointed[:_GLANCE].cast(pa.float64())  # a cast that fails is slow, so let it fail on few cells
    values, kinds = pointed.cast(pa.float64()).to_numpy(), np.zeros(len(cells), np.uint8)
    if decimal is None and mark.encode() in letters:
        # One sure sign of the mark is enough, unless it may be a stray number in another column's text.
        for some in (cells[:_GLANCE], cells) if can_glance else (cells,):
            kinds[: len(some)] = np.select(
                [_match(some, _EITHER), np.asarray(pc.match_substring(some, mark))],
                [DOUBTFUL[mark], SURE[mark]],
            )
            if SURE[mark] in kinds[:_GLANCE]:
                break
    return values, kinds


def _any_form(cells: pa.Array, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    encoded = cells.dictionary_encode()  # words repeat
    cells = pc.replace_substring(pc.utf8_trim_whitespace(encoded.dictionary), "\N{MINUS SIGN}", "-")
    named = pc.index_in(pc.ascii_lower(cells), pa.array(list(_NAMED)))
    values = np.array(pa.array(_NAMED.values()).take(named))
    fits = {mark: _match(cells, _number(mark)) for mark in ".,"}
    is_either, has_comma = _match(cells, _EITHER), np.asarray(pc.match_substring(cells, ","))
    tests = {
        Kind.COMMA_OR_GROUP: is_either & has_comma,
        Kind.POINT_OR_GROUP: is_either,
        Kind.NUMBER: (fits["."] & fits[","]) | ~np.isnan(values),
        Kind.POINT: fits["."],
        Kind.COMMA: fits[","],
        Kind.EMPTY: np.asarray(pc.equal(cells, "")),
        Kind.MISSING: _match(cells, _MISSING),
        Kind.TOTAL: _match(cells, f"(?i)^{TOTAL}:?$"),
        Kind.UNREAD: _match(cells, r"\pN"),
    }
    kinds = np.select(list(tests.values()), list(tests), Kind.WORD).astype(np.uint8)
    by_comma = (kinds == Kind.COMMA) | (is_either & (has_comma if decimal is None else decimal == ","))
    for mark, chosen in (".", fits["."] & ~by_comma), (",", by_comma):
        if chosen.any():
            bare = pc.replace_substring_regex(cells.filter(chosen), f"[{OTHER_MARK[mark]}{_GAPS}]", "")
            values[chosen] = pc.replace_substring(bare, ",", ".").cast(pa.float64())
    places = encoded.indices.to_numpy()
    return values[places], kinds[places]


def _match(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern))


def _number(mark: str) -> str:
    groups = "|".join(f"([{gap}][0-9]{{3}})+" for gap in (OTHER_MARK[mark], _GAPS))
    grouped = f"[1-9][0-9]{{0,2}}({groups})([{mark}][0-9]*)?"
    plain = f"([0-9]+([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    return f"^[-+]?({plain}|{grouped})$"
