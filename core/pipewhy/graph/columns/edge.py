"""One column edge into an artifact."""

from typing import NamedTuple

from pipewhy.graph.declaration import COLUMN_ROLES

#: As a source, every column. As a target, the columns whose names are not known.
ANY = "*"

ROLES = COLUMN_ROLES


class ColumnEdge(NamedTuple):
    """`column` depends on `source_column` of `source`.

    A column of None stands for the table's set of rows, on which all its columns depend. An edge
    without a `source` only records that the column exists or, if its role is `unknown`, why its
    source is missing.
    """

    column: str | None
    source: str | None
    source_column: str | None
    role: str
    #: The expression or the clause, or for an unknown edge why it is unknown.
    note: str | None = None


def weaker(*roles: str) -> str:
    """The role of a path is that of its weakest edge."""
    return max(roles, key=ROLES.index)
