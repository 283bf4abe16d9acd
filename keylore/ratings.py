"""`keylore.agreement`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annotate.stats.tables.columns import Asked
from annotate.stats.tables.measuring import Level, TableAgreement, measure
from keylore.runs import StrPath, new_folder
from mining.errors import UserError

if TYPE_CHECKING:
    import pandas


def agreement(
    table: "StrPath | pandas.DataFrame",
    *,
    level: Level | None = None,
    categories: Sequence[Any] | int = (),
    **columns: Any,
) -> TableAgreement:
    """Agreement in a file or a data frame of ratings, as `keylore agreement` measures it.

    `columns` are the command's `layout`, `item`, `annotator`, `label`, `sets` and `encoding`.
    `categories` is every possible label, in order for an ordinal scale, or their number.
    """
    if isinstance(categories, str):
        raise UserError("Give the categories as a list, or their number.")
    number = categories if isinstance(categories, int) else None
    named = () if isinstance(categories, int) else tuple(map(str, categories))
    asked = Asked(categories=named, **columns)
    with new_folder() as folder:
        if isinstance(table, str | os.PathLike):
            path = Path(table).expanduser()
        else:
            # A named index holds the items, as after `pivot`. Any other only numbers the rows.
            table.to_csv(path := Path(folder, "table.csv"), index=any(table.index.names))
        return measure(path, asked, level, number, lambda line: print(line, file=sys.stderr))
