"""The lab as a whole: one at a time, and gone without trace afterwards."""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from lab.control_plane import ControlPlane
from lab.network import Network, Response
from lab.paths import SYSTEM_PATH, installed
from lab.process import Process, run

LOCK = Path("/run/lock/patroni-hush-lab.lock")


class Lab:
    """A context manager. Its `logs` folder is kept after an error, or if `keep_logs` is set."""

    def __init__(self, ipv6: bool = False):
        self._ipv6 = ipv6
        self._processes: list[Process] = []
        self.keep_logs = bool(os.environ.get("LAB_KEEP_LOGS"))

    def __enter__(self) -> "Lab":
        if os.geteuid() != 0:
            raise PermissionError("the lab needs root, to make network and mount namespaces")
        path = f"{installed('kubernetes') / 'bin'}:{SYSTEM_PATH}"
        self.cleanup = ExitStack()
        try:
            self._start(path)
        except BaseException:
            self.__exit__(*sys.exc_info())
            raise
        return self

    def _start(self, path: str) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            previous = signal.signal(number, signal.default_int_handler)
            self.cleanup.callback(signal.signal, number, previous)
        self._take_turn()

        self.logs = Path(tempfile.mkdtemp(prefix="patroni-hush-logs-"))
        self.cleanup.callback(self._dispose_of_logs)
        self._make_folder()
        self.cleanup.callback(Network.remove)
        self.network = Network(self._ipv6)
        self.cleanup.callback(self._stop_processes)

        self.control_plane = ControlPlane(
            self.network, self.spawn, self.folder / "control-plane", self.logs
        )
        self.api, self.audit = self.control_plane.api, self.control_plane.audit
        self.env = {
            "PATH": path,
            "HOME": str(self.folder),
            "KUBECONFIG": str(self.control_plane.kubeconfig),
        }
        self.control_plane.start()

    def _take_turn(self) -> None:
        # The namespaces have fixed names. Linux queues those who block on a lock in order.
        lock = self.cleanup.enter_context(LOCK.open("a"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another lab to release {LOCK}", file=sys.stderr, flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)

    def _make_folder(self) -> None:
        """In memory, so that a slow disk cannot stall etcd or the databases."""
        self.folder = Path("/run/patroni-hush-lab")
        self.folder.mkdir(exist_ok=True)
        self.cleanup.callback(self.folder.rmdir)
        if self.folder.is_mount():  # Left by a lab that was killed.
            run("umount", "--lazy", self.folder)
        run("mount", "-t", "tmpfs", "-o", "mode=0700", "patroni-hush-lab", self.folder)
        self.cleanup.callback(run, "umount", "--lazy", self.folder)

    def __exit__(self, error_type, *_) -> None:
        self.keep_logs |= error_type is not None and issubclass(error_type, Exception)
        # A second Ctrl-C must not cut the clean-up short.
        signal.signal(signal.SIGINT, lambda *_: None)
        self.cleanup.close()

    def _stop_processes(self) -> None:
        processes, self._processes = self._processes, None
        for process in processes:
            process.kill_group()
        for process in processes:
            process.wait()

    def _dispose_of_logs(self) -> None:
        if self.keep_logs:
            print(f"\nThe lab's logs are in {self.logs}", file=sys.stderr)
        else:
            shutil.rmtree(self.logs)

    def run(self, *command, env=None, **options) -> subprocess.CompletedProcess:
        """Runs a command beside the control plane, with kubectl, helm and an admin's KUBECONFIG."""
        return run(*self.network.hub.enter, *command, env=self.env | (env or {}), **options)

    def spawn(self, *command, name="", host=None, env=None, **options) -> Process:
        """Like `run`, but in the background and until the lab ends. `name` names its log."""
        if self._processes is None:
            raise RuntimeError("the lab has ended")
        process = Process(
            *(host or self.network.hub).enter,
            *command,
            log=self.logs / f"{name or Path(command[0]).name}.log",
            env=self.env | (env or {}),
            **options,
        )
        self._processes.append(process)
        return process

    def kubectl(self, *arguments, **options) -> str:
        return self.run("kubectl", *arguments, **options).stdout

    def http(self, method: str, url: str, body=None, **options) -> Response:
        return self.network.hub.http(method, url, body, **options)

    def create_namespace(self, name: str, labels: dict | None = None) -> str:
        """Makes a namespace, with what kube-controller-manager would put in it."""
        core = {"apiVersion": "v1"}
        self.api.apply(core | {"kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        self.api.apply(core | {"kind": "ServiceAccount", "metadata": {"name": "default"}}, name)
        root_ca = {
            "kind": "ConfigMap",
            "metadata": {"name": "kube-root-ca.crt"},
            "data": {"ca.crt": self.control_plane.ca_file.read_text()},
        }
        self.api.apply(core | root_ca, name)
        return name

    def token(self, namespace: str, service_account: str, **spec) -> str:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token"
        return self.api.call("POST", path, {"spec": spec})["status"]["token"]
