from lab.faults import measurements


def pytest_terminal_summary(terminalreporter):
    for line in measurements:
        terminalreporter.write_line(line)
