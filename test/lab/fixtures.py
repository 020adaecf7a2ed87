"""The lab for pytest."""

from contextlib import contextmanager

import pytest

from lab.lab import Lab


@contextmanager
def lab_for(request: pytest.FixtureRequest, **options):
    """A lab for a fixture of any scope. Its logs are kept if a test fails while it runs."""
    failed_before = request.session.testsfailed
    with Lab(**options) as lab:
        yield lab
        # pytest counts a failure before it tears the test's fixtures down.
        if request.session.testsfailed > failed_before:
            lab.keep_logs = True
            request.config.stash.setdefault(KEPT_LOGS, []).append(lab.logs)


KEPT_LOGS = pytest.StashKey[list]()
