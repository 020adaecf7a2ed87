"""Reads what `doctor` and `status` say, and follows their advice."""

import re
import shlex

from lab import eventually

VALUES = {"agent": {"min-interval": "1s"}}


class Examination:
    """What the tools print for a namespace, without the line breaks."""

    def __init__(self, hush, namespace: str):
        self._hush, self._namespace = hush, namespace

    def run(self, *command: str) -> tuple[int, str]:
        result = self._hush(*command, "-n", self._namespace)
        assert result.stdout, result.stderr
        return result.returncode, " ".join(result.stdout.split())

    def finds(self, *words: str, code: int = 1, command=("doctor", "--for", "1s")) -> str:
        def found() -> str:
            returned, text = self.run(*command)
            assert returned == code, text
            for word in words:
                assert word in text, text
            return text

        text = eventually(found, f"{command[0]} to say {words}")
        assert "POD" not in text
        assert words == ("All is well.",) or "All is well" not in text
        return text

    def lists(self, *words: str) -> None:
        self.finds(*words, code=0, command=("status", "--problems"))

    def is_well(self) -> None:
        self.finds("All is well.", code=0)


def paste(lab, text: str, word: str) -> None:
    """Runs the first command of a fix that has this word."""
    command = next(each for each in re.findall("`(kubectl .*?)`", text) if word in each)
    lab.kubectl(*shlex.split(command)[1:])


def use_mirror(pod: dict) -> None:
    """What a registry mirror's webhook does."""
    for each in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]:
        each["image"] = "mirror.test/" + each["image"].removeprefix("mirror.test/")
