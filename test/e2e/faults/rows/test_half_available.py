"""The agent costs neither a demotion nor a false view while the API server is half there.

A row of the matrix is one condition. Its cells run one after the other, each beside a control.
"""

import pytest

from lab import matrix
from lab.matrix_cells import run_row, with_control


def test_patronictl_and_observe_while_lists_are_refused(new_cluster):
    triggers = [matrix.patronictl, matrix.observe]
    run_row(with_control(new_cluster), matrix.CONDITIONS["lists-refused"], triggers)


@pytest.mark.slow
@pytest.mark.parametrize("name", matrix.CONDITIONS)
def test_every_trigger_while(new_cluster, name):
    condition = matrix.CONDITIONS[name]
    run_row(with_control(new_cluster), condition, matrix.triggers_for(condition))
