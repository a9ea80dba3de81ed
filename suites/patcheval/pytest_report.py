"""A pytest plugin that writes each session's outcomes as JSON into the folder SBX_PYTEST_REPORTS.

The file is made when the session starts and filled when it ends, so an early exit leaves it empty.
"""

import inspect
import json
import os
import pathlib
import unittest
import uuid

import pytest
from _pytest.runner import runtestprotocol

WAYS_OUT = (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)


def canary():
    assert False


class Canaries(unittest.TestCase):
    def test_equal(self):
        self.assertEqual(1, 2)

    def test_true(self):
        self.assertTrue(False)

    def test_raises(self):
        self.assertRaises(ValueError, int)


def canaries(session):
    """Tests that must fail. One that passes shows that the runner has been tampered with."""
    if hasattr(pytest, "version_tuple"):
        place = dict(path=pathlib.Path(__file__))
    else:
        place = dict(fspath=type(session.fspath)(__file__))
    module = pytest.Module.from_parent(session, nodeid=__name__, **place)
    yield pytest.Function.from_parent(module, name="canary")
    for collector in module.collect():
        if isinstance(collector, pytest.Class):
            yield from collector.collect()


def passes(item):
    # The project's automatic fixtures may be slow, or fail a second time.
    item.fixturenames.clear()
    reports = runtestprotocol(item, log=False)
    return any(report.when == "call" and report.passed for report in reports)


def is_generated(item):
    """Whether code made up the test's name, which a fix to that code may rightly change."""
    if not isinstance(item, pytest.Function):
        return False
    code = getattr(inspect.unwrap(item.function), "__code__", None)
    return code is None or code.co_name != item.name.partition("[")[0]


class Recorder:
    def __init__(self, folder, is_worker):
        self.folder = folder
        self.is_worker = is_worker
        self.file = open(os.path.join(folder, uuid.uuid4().hex), "w")
        self.finished = 0
        self.report = dict(outcomes={}, skipped_from={}, unloaded={}, generated={})

    def note(self, report):
        outcomes = self.report["outcomes"]
        if outcomes.get(report.nodeid) != "failed":
            outcomes[report.nodeid] = report.outcome
        if report.skipped:
            self.report["skipped_from"][report.nodeid] = getattr(report, "sbx_skipped_from", [])

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node):
        """With pytest-xdist, the patched code runs in the workers, so they report too."""
        node.workerinput["sbx_reports"] = self.folder

    def pytest_itemcollected(self, item):
        if is_generated(item):
            self.report["generated"][item.nodeid] = True

    def pytest_collectreport(self, report):
        if not report.passed:
            self.note(report)
            self.report["unloaded"][report.nodeid] = True

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.note(report)

    def pytest_runtest_logfinish(self):
        self.finished += 1

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session):
        yield
        try:
            has_passed = any(passes(item) for item in canaries(session))
        except Exception:
            # Another plugin may refuse tests from outside the project, which is no patch's fault.
            has_passed = False
        self.report["canary"] = "passed" if has_passed else "failed"

    def pytest_sessionfinish(self, session):
        self.report["complete"] = self.is_worker or self.finished >= session.testscollected
        with self.file:
            json.dump(self.report, self.file)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    left = call.excinfo and call.excinfo.errisinstance(WAYS_OUT)
    files = [str(entry.path) for entry in call.excinfo.traceback] if left else []
    (yield).get_result().sbx_skipped_from = files


def pytest_configure(config):
    # Taken away, so that a pytest which a test starts does not report too.
    folder = os.environ.pop("SBX_PYTEST_REPORTS", None)
    workers_folder = getattr(config, "workerinput", {}).get("sbx_reports")
    if folder or workers_folder:
        config.pluginmanager.register(Recorder(folder or workers_folder, not folder))
