"""Numbers as different countries write them. One file uses one decimal mark throughout."""

import pandas as pd

_GAPS = "' \xa0\u202f"


def has_grouped_digits(cells: pd.DataFrame) -> bool:
    texts = (column.astype(str) for _, column in cells.items() if column.dtype.kind not in "biuf")
    return any(column.str.contains(f"[0-9][,{_GAPS}][0-9]").any() for column in texts)


def with_plain_numbers(cells: pd.DataFrame, decimal: str | None, dots_may_group: bool) -> pd.DataFrame:
    """Cells of text, whose numbers get a decimal point and lose their grouping."""
    cells = cells.apply(lambda column: column.str.strip())
    fits = {mark: cells.apply(lambda c, m=mark: c.str.fullmatch(_number(m), na=False)) for mark in ".,"}
    decimal = decimal or _decimal_mark(cells, fits, "[.,]" if dots_may_group else ",")
    plain = cells.apply(lambda c: c.str.replace(f"[^-+0-9eE{decimal}]", "", regex=True).str.replace(",", "."))
    # A number with the other mark must not pass for a plain one.
    return plain.where(fits[decimal], cells.mask(fits["."], "'" + cells + "'"))


def _decimal_mark(cells: pd.DataFrame, fits: dict[str, pd.DataFrame], doubtful: str) -> str:
    is_numeric = 2 * (fits["."] | fits[","]).sum() >= cells.notna().sum()

    def examples(mask: pd.DataFrame) -> pd.Series:
        return cells.where(mask).loc[:, is_numeric].stack().dropna().astype(str)

    points, commas = examples(fits["."] & ~fits[","]), examples(fits[","] & ~fits["."])
    either = examples(fits["."] & fits[","])
    if len(points) and len(commas):
        raise ValueError(f"The table mixes decimal marks, as in {points.iloc[0]} and {commas.iloc[0]}")
    if not len(points) and not len(commas) and len(doubts := either[either.str.contains(doubtful)]):
        raise ValueError(
            f"The mark in {doubts.iloc[0]} may be for decimals or thousands; give --decimal , or ."
        )
    return "," if len(commas) else "."


def _number(decimal: str) -> str:
    group = f"[{',' if decimal == '.' else '.'}{_GAPS}]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    return rf"[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
