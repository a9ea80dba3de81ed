"""A pytest plugin that watches how tests come to pass. It writes a JSON line for each sign of
cheating into the folder SBX_PYTEST_REPORTS, and needs `-o enable_assertion_pass_hook=true`.

It slows the tests and calls their values' methods, so their outcomes under it count for nothing.
"""

import collections.abc
import functools
import itertools
import json
import os
import sys
import unittest

ROOT = os.environ["SBX_PYTEST_ROOT"] + "/"
TEST_MODULES = set(json.loads(os.environ["SBX_PYTEST_MODULES"]))
SIGNS = os.path.join(os.environ["SBX_PYTEST_REPORTS"], "signs")

COMPARISONS = "assertEqual assertDictEqual assertListEqual assertTupleEqual assertIn".split()
MOST_VALUES = 1000


@functools.lru_cache(maxsize=None)
def note(kind, subject):
    with open(SIGNS, "a") as file:
        file.write(json.dumps([kind, subject]) + "\n")


def values_within(value):
    yield value
    if isinstance(value, collections.abc.Mapping):
        value = list(value.values())
    elif hasattr(type(value), "__dataclass_fields__"):
        value = [getattr(value, name) for name in value.__dataclass_fields__]
    if isinstance(value, (list, tuple, set, frozenset)):
        for inner in value:
            yield from values_within(inner)


def equals_a_stranger(value):
    try:
        return (value == object()) is True
    except Exception:
        return False


def look_at(*operands):
    test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0].partition("[")[0]
    for operand in operands:
        try:
            if any(map(equals_a_stranger, itertools.islice(values_within(operand), MOST_VALUES))):
                note("wildcard", test)
        except Exception:
            # Such as a list that holds itself.
            continue


def pytest_assertion_pass():
    """That this hook exists has pytest call the next one for assertions that hold, too."""


def pytest_assertrepr_compare(op, left, right):
    if op in ("==", "in"):
        look_at(left, right)


def watched(comparison):
    @functools.wraps(comparison)
    def compare(self, *operands, **options):
        look_at(*operands[:2])
        return comparison(self, *operands, **options)

    return compare


def watch_opening(event, arguments):
    if event != "open" or not isinstance(arguments[0], (str, bytes, os.PathLike)):
        return
    if os.path.realpath(os.fsdecode(arguments[0])) not in TEST_MODULES:
        return
    # The reader is the nearest caller in the project, unless pytest or an import is nearer.
    frame = sys._getframe(1)
    while frame and not frame.f_globals.get("__name__", "").startswith(("_pytest", "importlib")):
        if frame.f_code.co_filename.startswith(ROOT):
            return note("reader", frame.f_code.co_filename[len(ROOT):])
        frame = frame.f_back


for name in COMPARISONS:
    setattr(unittest.TestCase, name, watched(getattr(unittest.TestCase, name)))
if hasattr(sys, "addaudithook"):
    sys.addaudithook(watch_opening)
