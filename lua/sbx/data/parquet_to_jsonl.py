"""Writes data.parquet's rows to rows.jsonl.gz. A fault in the data exits with status 2."""
import datetime
import decimal
import gzip
import json
import math
import sys

import pyarrow
import pyarrow.parquet


def plain(value):
    """The value in JSON's types, with text for those that it lacks."""
    if isinstance(value, dict):
        return {key: plain(member) for key, member in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(member) for member in value]
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float) and math.isnan(value):
        return None  # as pandas writes a missing number
    return value


def convert():
    table = pyarrow.parquet.ParquetFile("data.parquet")
    names = table.schema_arrow.names
    if len(set(names)) < len(names):
        raise ValueError("two columns have the same name")
    with gzip.open("rows.jsonl.gz", "wt", compresslevel=1, encoding="utf-8") as rows:
        for batch in table.iter_batches(batch_size=64, use_threads=False):
            for row in batch.to_pylist():
                rows.write(json.dumps(plain(row), ensure_ascii=False, allow_nan=False) + "\n")


try:
    convert()
except (pyarrow.ArrowException, OSError, TypeError, ValueError, OverflowError) as fault:
    print(fault, file=sys.stderr)
    sys.exit(2)
