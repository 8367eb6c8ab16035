"""Writes a scored table a part at a time, as CSV or Parquet."""

import codecs
import contextlib
import csv
import io
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from fairjax import storage
from fairjax.data.columns import is_flat, is_text
from fairjax.data.files import Chunks, open_chunks, repeated
from fairjax.errors import InputError, Terms

PREDICTION, PROBABILITY = "prediction", "probability_"
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
# Text that a spreadsheet would run. Numbers and lone signs are safe, and stay as they are.
_FORMULA = r"^([=@\t\r]|[-+].*[^\d.,eE+-])"
_HOUR = 3600 * 10**6  # In microseconds.

Write = Callable[[pa.Table], None]


def check_output(path: Path, source: Path) -> None:
    """Only an earlier output is ever replaced."""
    if path.suffix.lower() != ".parquet" and _text_suffix(path) not in _TEXT_SUFFIXES:
        raise InputError(f"Cannot write {path}. End --output in .csv, .tsv, .csv.gz or .parquet.")
    if not path.exists():
        return
    if path.samefile(source):
        raise InputError(f"{path} is the input, which is never overwritten. Change --output.")
    with contextlib.suppress(InputError):
        if not path.stat().st_size or _is_scored(path):
            return
    raise InputError(
        f"{path} exists, and holds no predictions by this command. Remove it, or change --output."
    )


def _is_scored(path: Path) -> bool:
    """Another program's file may have a `prediction` too, and a user may have added columns."""
    names = open_chunks(path, PREDICTION, ".", None, Terms()).schema.names
    added = names[names.index(PREDICTION) + 1 :] if PREDICTION in names else []
    return len(added) > 1 and all(name.startswith(PROBABILITY) for name in added)


@contextlib.contextmanager
def writing(path: Path, source: Chunks, added: pa.Schema) -> Iterator[Write]:
    """Takes parts of `source`, each followed by the `added` columns."""
    schema = pa.schema([*source.schema, *added], source.schema.metadata)
    path.parent.mkdir(parents=True, exist_ok=True)
    with storage.replacing(path) as file:
        if path.suffix.lower() == ".parquet":
            if twice := repeated(schema.names):
                raise InputError(
                    f"A Parquet file cannot hold two columns named {twice[0]!r}. Rename one, or "
                    "end --output in .csv."
                )
            with pyarrow.parquet.ParquetWriter(file, schema) as writer:
                yield lambda part: writer.write_table(part.cast(schema))
        else:
            compression = "gzip" if path.suffix.lower() == ".gz" else None
            with pa.output_stream(file, compression) as stream:
                yield _csv(stream, schema, source, tabs=_text_suffix(path) == ".tsv")


def _text_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _csv(stream: pa.NativeFile, schema: pa.Schema, source: Chunks, tabs: bool) -> Write:
    """In the input's separator and decimal mark, so that it opens wherever that did."""
    dialect, kept = source.dialect, len(source.schema)
    separator = "\t" if tabs else dialect.header.separator if dialect else ","
    if nested := [field.name for field in schema if not is_flat(field.type)]:
        raise InputError(f"A CSV file cannot hold column {nested[0]!r}. End --output in .parquet.")
    # A cell of a CSV file stays what it was. Any other text must not become a formula.
    guarded = range(kept if dialect else 0, len(schema))
    names = [
        _guard(pa.array([name]))[0].as_py() if i in guarded else name
        for i, name in enumerate(schema.names)
    ]
    header = io.StringIO()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(names)
    # Without the mark, Excel would take UTF-8 for the encoding that the input had.
    stream.write(
        codecs.BOM_UTF8 * bool(dialect and dialect.is_for_excel) + header.getvalue().encode()
    )

    def write(part: pa.Table) -> None:
        columns = part.columns
        for place in guarded:
            column = columns[place]
            if pa.types.is_dictionary(column.type):
                column = column.cast(column.type.value_type)
            if is_text(column.type):
                column = _guard(column)
            elif pa.types.is_duration(column.type):
                column = _clock(column)
            elif dialect and dialect.decimal == ",":
                column = pc.replace_substring(column.cast(pa.string()), ".", ",")
            elif place < kept and pa.types.is_floating(column.type):
                # Or an account's number would be written as 1.2345678901e+10.
                with contextlib.suppress(pa.ArrowInvalid):
                    column = column.cast(pa.int64())
            columns[place] = column
        stream.write(
            _lines(pa.table(columns, names=list(map(str, range(len(columns))))), separator)
        )

    return write


def _guard(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, _FORMULA, r"'\1")


def _clock(durations: pa.ChunkedArray) -> pa.ChunkedArray:
    """As `26:30:00`, which spreadsheets and pandas read. Arrow would write a bare count."""
    ticks = durations.cast(pa.duration("us"), safe=False).cast(pa.int64())
    hours = pc.divide(pc.abs(ticks), _HOUR)
    rest = pc.subtract(pc.abs(ticks), pc.multiply(hours, _HOUR)).cast(pa.time64("us"))
    tail = pc.replace_substring_regex(rest.cast(pa.string()), r"^00(.*?)(\.0+)?$", r"\1")
    sign = pc.if_else(pc.less(ticks, 0), "-", "")
    return pc.binary_join_element_wise(sign, hours.cast(pa.string()), tail, "")


def _lines(table: pa.Table, separator: str) -> pa.Buffer:
    """Arrow quotes all text or none, and refuses none where a cell needs it."""

    def written(quoting: str) -> pa.Buffer:
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=separator, quoting_style=quoting
        )
        pyarrow.csv.write_csv(table, sink := pa.BufferOutputStream(), options)
        return sink.getvalue()

    try:
        return written("none")
    except pa.ArrowInvalid:
        return written("needed")
