"""Under `fpwatch run pytest`, fails the test in which an error was born."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import nullcontext
from typing import Any

import pytest

import fpwatch


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--fpwatch-warnings", action="store_true", help="fail a test for a warning of fpwatch too")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "no_fpwatch: the test makes NaNs or infinities on purpose, and is not watched")
    if fpwatch.is_watching():
        config.pluginmanager.register(Watcher(config.getoption("--fpwatch-warnings")))


def words_for(finding: dict[str, Any]) -> str:
    where = f"{finding['file']}:{finding['line']}" if finding["file"] else finding["kernel"]
    layer = f"{finding['module']}: " if finding.get("module") else ""
    element = f" at {finding['tensor']['index']}" if finding.get("tensor", {}).get("index") else ""
    return f"{where}: {finding['severity']}: {layer}{finding['message']}{element} [{finding['kind']}]"


class Watcher:
    def __init__(self, warnings_fail: bool) -> None:
        self.failing = {"error", "warning"} if warnings_fail else {"error"}
        self.launches: dict[int, int] = {}  # by a finding's number: in how many it has been seen
        self.unjudged: dict[int, pytest.Item] = {}  # the test that last gave it, while it has failed none
        self.is_lost = False

    def news(self, item: pytest.Item) -> list[tuple[pytest.Item, str]]:
        """What fails a test, and which. A value may be born in one test and reach the host in a later one."""
        try:
            findings = [] if self.is_lost else fpwatch.findings()
        except fpwatch.NotWatchedError as error:
            self.is_lost = True
            return [(item, str(error))]
        for finding in findings:
            if finding["launches"] > self.launches.get(finding["number"], -1):
                self.unjudged[finding["number"]] = item
            self.launches[finding["number"]] = finding["launches"]
        due = [each for each in findings if each["severity"] in self.failing and each["number"] in self.unjudged]
        return [(self.unjudged.pop(each["number"]), words_for(each)) for each in due]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        with fpwatch.paused() if item.get_closest_marker("no_fpwatch") else nullcontext():
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        # What a fixture has made counts for its test.
        if report.when == "setup" and report.passed:
            return report
        own = []
        for born_in, words in self.news(item):
            # A worker of xdist can report only on the test that it is running.
            if born_in is item or hasattr(item.config, "workerinput"):
                own.append(words if born_in is item else f"{words}, born in {born_in.nodeid}")
                continue
            text = f"fpwatch: {words}, which reached the host in {item.nodeid}"
            late = pytest.TestReport(born_in.nodeid, born_in.location, {}, "failed", text, "teardown")
            born_in.ihook.pytest_runtest_logreport(report=late)
        if own and report.failed:
            report.sections.append(("fpwatch", "\n".join(own)))
        elif own:
            report.outcome, report.longrepr = "failed", "\n".join(f"fpwatch: {words}" for words in own)
        return report
