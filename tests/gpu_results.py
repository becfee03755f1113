"""A pytest plugin for on_gpu.py. It runs the tests that use the GPU, and notes each outcome as soon as it is known."""

import faulthandler
import json
import os

import pytest

from tensorgraph.kernels.cuda.backend import backend_for


def uses_gpu(item):
    return "gpu" in item.fixturenames or (hasattr(item, "callspec") and item.callspec.params.get("device") == "GPU")


def is_card_usable():
    try:
        backend_for(0).synchronize()
    except RuntimeError:
        return False
    return True


class GpuResults:
    def __init__(self, path, patience, is_worker):
        self.path, self.patience, self.is_worker = path, patience, is_worker

    def pytest_collection_modifyitems(self, items):
        # Every worker must choose alike, also one that starts late. So they go by the results from before this run.
        earlier = self.path.read_text().splitlines()[: int(os.environ["GPU_RESULTS_BEFORE"])]
        latest = {line["test"]: line["outcome"] for line in map(json.loads, earlier)}
        items[:] = [item for item in items if uses_gpu(item) and latest.get(item.nodeid) not in ("passed", "skipped")]
        items.sort(key=lambda item: item.nodeid in latest)  # What has never run comes before what has failed.

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self):
        if not self.is_worker:
            self.path.touch()
            os.environ["GPU_RESULTS_BEFORE"] = str(len(self.path.read_text().splitlines()))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self):
        if self.is_worker:  # A worker that exits is replaced, and its test counts as failed.
            faulthandler.dump_traceback_later(self.patience, exit=True, file=2)
        try:
            return (yield)
        finally:
            faulthandler.cancel_dump_traceback_later()

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report):
        if self.is_worker:
            # After a bad access every later call in the process fails too, so only a new process can go on.
            if report.failed and not is_card_usable():
                os._exit(1)
        elif report.when == "call" or not report.passed:
            line = {"test": report.nodeid, "outcome": report.outcome, "seconds": round(report.duration, 2)}
            self.note(line | ({"error": report.longreprtext[-3000:]} if report.failed else {}))

    def pytest_runtest_logstart(self, nodeid):
        if not self.is_worker:  # If nothing follows this, the test was running when the process or the time ended.
            self.note({"test": nodeid, "outcome": "unfinished"})

    def note(self, line):
        with self.path.open("a") as file:
            print(json.dumps(line), file=file)

    def pytest_sessionfinish(self, session, exitstatus):
        if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and int(os.environ["GPU_RESULTS_BEFORE"]):
            session.exitstatus = pytest.ExitCode.OK  # An earlier run has done them all.
