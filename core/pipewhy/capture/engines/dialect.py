"""The SQL for a value's hash and its number, as most engines spell it.

Users store fingerprints, so no canonical text or hash may change without a new `VERSION`.
`docs/fingerprint.md` is the definition.
"""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from pipewhy.capture.engines.sql_types import NESTED, NUMBERS, TIMES, SqlType
from pipewhy.capture.table import quoted
from pipewhy.content.canonical import FLOAT_WHOLE_LIMIT
from pipewhy.content.hashing import digest
from pipewhy.metrics import spellings

#: Only text that a cast cannot fail on.
_NUMBER = "^ *[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([eE][-+]?[0-6]?[0-9])? *$"
_TIME = "^[1-9][0-9]{3}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([T ][0-9]{2}:[0-9]{2}.*)?$"
#: A value from its text, for the conformance cases. `cents` is a decimal of a short type.
STANDARD_LITERALS = {
    "integer": "CAST({} AS BIGINT)",
    "cents": "CAST('{}' AS DECIMAL(9, 2))",
    "decimal": "CAST('{}' AS DECIMAL(38, 9))",
    "float": "CAST('{}' AS DOUBLE)",
    "text": "'{}'",
    "boolean": "{}",
    "date": "CAST('{}' AS DATE)",
    "local": "CAST('{}' AS TIMESTAMP)",
    "instant": "CAST('{}' AS TIMESTAMP WITH TIME ZONE)",
    "json": "CAST('{}' AS JSON)",
}


class Dialect:
    """Each constant is SQL with `{}` for its arguments. None depends on a session's settings,
    apart from those that the engine's module sets."""

    #: These two name the fingerprint scheme.
    NAME: ClassVar[str]
    VERSION = 2
    TEXT, BIGINT, DOUBLE = "TEXT", "BIGINT", "DOUBLE"
    LITERALS: ClassVar[Mapping[str, str]] = STANDARD_LITERALS
    #: A value that can also be null.
    NULLABLE = "{}"
    #: Fits the name of a timestamp type that has a zone.
    INSTANT_TYPES = r"timestamp.* with time zone"
    #: A text's bytes, and the code of its first character.
    SIZE, INITIAL = "octet_length({})", "ascii({})"
    MATCHES: ClassVar[str]
    #: 64 bits of a text, and the exclusive or of two such hashes.
    HASH: ClassVar[str]
    XOR = "({} ^ {})"
    #: Sums of hashes that cannot overflow: of all 64 bits, and of at least the last 28.
    HASH_SUM, DIGEST_SUM = "sum(CAST({} AS DECIMAL(38, 0)))", "sum(mod({}, 268435456))"
    #: A sum of whole numbers that cannot overflow, where `HASH_SUM` would wrap around.
    WHOLE_SUM: ClassVar[str | None] = None
    COUNT_IF = "count(CASE WHEN {} THEN 1 END)"
    #: Ends a subquery whose expressions would otherwise be evaluated again at each use.
    FENCE = ""
    #: Whether each grouping set may sort all rows, so that it pays to group by all columns first.
    SORTS_FOR_EACH_SET = False
    #: Whether a query with `LIMIT` pays only for those rows.
    LIMIT_SAVES = True
    #: Whether some of its tables can be read as they once were.
    KEEPS_PAST = False
    #: Whether `FROM t AS t(a, b)` renames columns.
    RENAMES_BY_PLACE = True
    #: Whether texts that differ only in the spaces at their end fall into one group.
    IGNORES_TRAILING_SPACES = False
    #: A text that no other float has, for one that is not a whole number.
    FRACTION: ClassVar[str]
    #: The text of a value of these families. Any other is cast.
    TEXTS: ClassVar[Mapping[str, str]] = {}
    #: Days since 1970 for each `TimeType`, and an interval's seconds.
    DAYS: ClassVar[Mapping[str, str]]
    SECONDS: ClassVar[str]
    #: A date, and its first moment in UTC, to compare a column with.
    DATE, MIDNIGHT = "DATE '{}'", "TIMESTAMPTZ '{} 00:00:00+00'"
    CHARACTER = "chr({})"
    #: Whether two quotes within a literal stand for one.
    DOUBLES_QUOTES = True
    #: Map a lambda over a list, join a list of texts, and sort a list.
    EACH: ClassVar[str]
    JOINED: ClassVar[str]
    SORTED: ClassVar[str]
    #: A map's entries as a list, and the key and the value of one.
    ENTRIES, ENTRY = "map_entries({})", ("{}.key", "{}.value")

    @property
    def scheme(self) -> str:
        return f"pipewhy-{self.NAME}-v{self.VERSION}"

    def quoted(self, *parts: str) -> str:
        return quoted(*parts)

    def literal(self, text: str) -> str:
        """On one line. What a session may take for an escape or a variable goes by its code."""
        pieces = re.split(r"([\\\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]|\$(?=\{))", text)
        pieces[1::2] = [self._character(each) for each in pieces[1::2]]
        pieces[::2] = [self._plain_literal(each) for each in pieces[::2]]
        return " || ".join(each for each in pieces if each != "''") or "''"

    def _character(self, character: str) -> str:
        return self.CHARACTER.format(ord(character))

    def _plain_literal(self, text: str) -> str:
        if self.DOUBLES_QUOTES:
            return "'" + text.replace("'", "''") + "'"
        return f" || {self.CHARACTER.format(39)} || ".join(f"'{each}'" for each in text.split("'"))

    def renamed(self, relation: str, names: Sequence[str]) -> str:
        """For after `FROM`: the relation, with its columns named `c0`, `c1`, …"""
        if self.RENAMES_BY_PLACE:
            return f"{relation} AS t({', '.join(f'c{n}' for n in range(len(names)))})"
        selected = ", ".join(f"t.{self.quoted(name)} AS c{n}" for n, name in enumerate(names))
        return f"(SELECT {selected} FROM {relation} AS t) AS r"

    def field(self, struct: str, name: str, place: int = 0) -> str:
        return f"({struct}).{self.quoted(name)}"

    def text(self, value: str) -> str:
        """Without a collation under which different texts are equal."""
        return f"CAST({value} AS {self.TEXT})"

    def whole(self, number: str) -> str:
        """A float that is known to fit, as an integer."""
        return f"CAST({number} AS {self.BIGINT})"

    def days(self, value: str, time_type: str) -> str:
        return self.DAYS[time_type].format(value)

    def number(self, value: str, dtype: SqlType) -> str | None:
        """What `Cells.x` describes, and also NaN and infinity. None for a type without one."""
        if dtype.family == "text":
            value = self.SIZE.format(self.text(value))
        elif dtype.family == "interval":
            value = self.SECONDS.format(value)
        elif dtype.family in TIMES:
            value = self.days(value, dtype.family)
        elif dtype.family not in NUMBERS:
            return None
        return f"CAST({value} AS {self.DOUBLE})"

    def spelled_number(self, text: str) -> str:
        matches = self.MATCHES.format(text, _NUMBER)
        return f"CASE WHEN {matches} THEN {self._double(f'trim({text})')} END"

    def spelled_time(self, text: str) -> str:
        """ISO text as days since 1970."""

        def part(start: int) -> str:
            return self._double(f"substring({text}, {start}, 2)")

        month = self.days(self._date(f"substring({text}, 1, 7) || '-01'"), "date")
        clock = f"{part(12)} / 24 + {part(15)} / 1440"
        days = f"{month} + {part(9)} - 1 + CASE WHEN length({text}) > 15 THEN {clock} ELSE 0 END"
        return f"CASE WHEN {self.MATCHES.format(text, _TIME)} THEN {days} END"

    def _double(self, text: str) -> str:
        return f"CAST({text} AS {self.DOUBLE})"

    def _date(self, text: str) -> str:
        return f"CAST({text} AS DATE)"

    def read_number(self, text: str, form: str) -> str | None:
        """Text in one of the forms of `spellings`. None if this engine cannot read that form."""
        return self.spelled_number(text) if form == spellings.PLAIN else None

    def read_days(self, text: str, form: str) -> str | None:
        return self.spelled_time(text) if form == spellings.ISO else None

    def cell_hash(self, name: str, value: str, dtype: SqlType, number: str | None = None) -> str:
        """Of a column's name and its value, or null. `number` is the value's, where it is known."""
        seeded = f"'{digest([name])[:8].hex()}' || {self.canonical(value, dtype)}"
        return f"CASE WHEN {value} IS NOT NULL THEN {self.HASH.format(seeded)} END"

    def combined(self, hashes: Sequence[str]) -> str:
        """The exclusive or, in halves, since parsers limit how deep an expression may be."""
        if len(hashes) == 1:
            return f"coalesce({hashes[0]}, 0)"
        half = len(hashes) // 2
        return self.XOR.format(self.combined(hashes[:half]), self.combined(hashes[half:]))

    def row_hash(self, cell_hashes: Sequence[str]) -> str:
        """Hashed once more, so that a sum shows values that are swapped between rows."""
        return self.HASH.format(f"CAST({self.combined(cell_hashes)} AS {self.TEXT})")

    def canonical(self, value: str, dtype: SqlType, depth: int = 0) -> str:
        """A letter for the type's family, followed by the value. A null stays null."""
        family = dtype.family
        if family in NESTED:
            return self._nested(value, dtype, depth)
        if family in NUMBERS:
            return f"'n' || {self._digits(value, dtype)}"
        text = self.TEXTS[family].format(value) if family in self.TEXTS else self.text(value)
        if family == "boolean":
            text = f"CASE WHEN {value} THEN 't' WHEN NOT {value} THEN 'f' END"
        # Within a list, a text's length shows where it ends.
        size = f" || CAST({self.SIZE.format(text)} AS {self.TEXT}) || ':'" if depth else ""
        return f"'{_LETTERS.get(family, 'o')}'{size} || {text}"

    def _digits(self, value: str, dtype: SqlType) -> str:
        if dtype.family == "float":
            # The inner test keeps NaN and infinity from the cast.
            whole = f"CAST({self.whole(value)} AS {self.TEXT})"
            return (
                f"coalesce(CASE WHEN abs({value}) <= {FLOAT_WHOLE_LIMIT} THEN "
                f"CASE WHEN {value} = floor({value}) THEN {whole} END END, "
                f"CASE WHEN {value} IS NOT NULL THEN {self.FRACTION.format(value)} END)"
            )
        text = f"CAST({value} AS {self.TEXT})"
        return self._decimal(text, value, dtype) if dtype.family == "decimal" else text

    def _decimal(self, text: str, value: str, dtype: SqlType) -> str:
        """Without zeros at the end of its fraction."""
        trimmed = f"rtrim(rtrim({text}, '0'), '.')"
        if dtype.scale is None:
            return f"CASE WHEN strpos({text}, '.') > 0 THEN {trimmed} ELSE {text} END"
        return trimmed if dtype.scale else text

    def _nested(self, value: str, dtype: SqlType, depth: int) -> str:
        item, types = f"item{depth}", [each for _, each in dtype.fields]
        if dtype.family == "struct":
            fields = sorted((name, n, own) for n, (name, own) in enumerate(dtype.fields, 1))
            values = [(self.field(value, name, place), own) for name, place, own in fields]
            inner, letter = self._items(values, depth), digest([n for n, *_ in fields])[:8].hex()
        elif dtype.family == "map":
            entry = list(zip((each.format(item) for each in self.ENTRY), types, strict=True))
            entries = self.EACH.format(self.ENTRIES.format(value), item, self._items(entry, depth))
            inner, letter = self.JOINED.format(self.SORTED.format(entries)), "m"
        else:
            items = self.EACH.format(value, item, self._items([(item, types[0])], depth))
            inner, letter = self.JOINED.format(items), "a"
        return f"CASE WHEN {value} IS NOT NULL THEN '({letter}' || coalesce({inner}, '') || ')' END"

    def _items(self, values: Sequence[tuple[str, SqlType]], depth: int) -> str:
        """Several values as one text. Different values never give the same text."""
        cells = [f"coalesce({self.canonical(*each, depth + 1)}, '-')" for each in values]
        return self._listed(cells)

    def _listed(self, texts: Sequence[str]) -> str:
        if len(texts) < 2:
            return texts[0] if texts else "''"
        half = len(texts) // 2
        return f"({self._listed(texts[:half])} || ',' || {self._listed(texts[half:])})"


_LETTERS = {
    **{"text": "s", "binary": "x", "boolean": "b", "json": "j"},
    **{"date": "d", "time": "t", "instant": "i", "local": "l"},
}


def backticked(*parts: str) -> str:
    """A name for an engine that escapes with a backslash."""
    return ".".join("`" + re.sub(r"([`\\])", r"\\\1", part) + "`" for part in parts)
