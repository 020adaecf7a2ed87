"""A container: its own root folder, process IDs and user, made with bubblewrap."""

import json
import os
import re
import signal
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lab.conditions import timestamp
from lab.environment import environment_of, expand
from lab.images import POSTGRES_UID, Image
from lab.process import Process, run
from lab.waiting import eventually

if TYPE_CHECKING:
    from lab.pod import Pod

# A probe checks no certificate.
_TRUSTING = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_TRUSTING.check_hostname, _TRUSTING.verify_mode = False, ssl.CERT_NONE
# What containerd leaves to root. With more, Spilo would give Patroni real-time priority.
_CAPABILITIES = (
    "-all,+audit_write,+chown,+dac_override,+fowner,+fsetid,+kill,+mknod,+net_bind_service,"
    "+net_raw,+setfcap,+setgid,+setpcap,+setuid,+sys_chroot"
)


class Container:
    def __init__(self, pod: "Pod", spec: dict, image: Image):
        self.pod, self.spec, self._image = pod, spec, image
        self.name = spec["name"]
        self.is_sidecar = spec.get("restartPolicy") == "Always"
        self._security = pod.spec.get("securityContext", {}) | spec.get("securityContext", {})
        self.uid = self._security.get("runAsUser", image.uid)
        given = image.env | {
            "HOSTNAME": pod.name,
            "KUBERNETES_SERVICE_HOST": pod.kubelet.api_ip,
            "KUBERNETES_SERVICE_PORT": "443",
        }
        self.env = environment_of(pod.lab, pod.manifest, spec, given)
        self.process: Process | None = None
        self.pid = 0
        self.starts = 0
        # How each run before the present one has ended. A signal counts as 128 plus its number.
        self.exit_codes: list[int] = []
        self._started_at = self._finished_at = ""
        self._last_state: dict = {}

    def _file_system(self) -> list:
        words = ["--ro-bind", "/usr", "/usr", "--proc", "/proc", "--dev", "/dev"]
        for name in ("bin", "sbin", "lib", "lib64"):
            words += ["--symlink", f"usr/{name}", f"/{name}"]
        words += ["--perms", "1777", "--dir", "/run"]
        words += ["--dir", "/var", "--symlink", "../run", "/var/run"]
        read_only = self._security.get("readOnlyRootFilesystem")
        for scratch in ["/dev/shm"] if read_only else ["/dev/shm", "/tmp", "/run/postgresql"]:
            words += ["--perms", "1777", "--tmpfs", scratch]

        # Like many images, these have no /etc/host.conf.
        etc = {"/etc/hosts": self.pod.hosts_file}
        etc |= {path: path for path in ("/etc/ld.so.cache", "/etc/alternatives")}
        postgres = self.uid if self.uid and "/opt/patroni" in self._image.files else POSTGRES_UID
        for name, text in {
            "passwd": f"root:x:0:0::/:/bin/sh\npostgres:x:{postgres}:{postgres}::/tmp:/bin/sh\n",
            "group": f"root:x:0:\npostgres:x:{postgres}:\n",
            "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
        }.items():
            file = etc[f"/etc/{name}"] = self.pod.folder / f"{self.name}.{name}"
            file.write_text(text)
            file.chmod(0o644)
        for target, source in (self._image.files | etc).items():
            if target in self._image.files and source.is_symlink():
                words += ["--symlink", source.readlink(), target]
            else:
                words += _bind(source, target, read_only=True)
        return words + self._volumes() + (["--remount-ro", "/"] if read_only else [])

    def _volumes(self) -> list:
        words, mounted = [], {}
        for mount in sorted(self.spec.get("volumeMounts", []), key=lambda m: m["mountPath"]):
            volume, target = self.pod.volumes[mount["name"]], Path(mount["mountPath"])
            source = volume.path / mount.get("subPath", "")
            if not source.exists():
                source.mkdir(parents=True)
                source.chmod(volume.path.stat().st_mode)
            # bubblewrap cannot make a mount point inside a volume that it has mounted read-only.
            outer = next((folder for folder in target.parents if folder in mounted), None)
            if outer and source.is_dir():
                (mounted[outer] / target.relative_to(outer)).mkdir(parents=True, exist_ok=True)
            mounted[target] = source
            words += _bind(source, str(target), volume.read_only or mount.get("readOnly"))
        return words

    def _as_user(self) -> list[str]:
        group = self._security.get("runAsGroup", self.uid)
        return [
            "/usr/bin/setpriv",
            f"--reuid={self.uid}",
            f"--regid={group}",
            f"--groups={self._security.get('fsGroup', group)}",
            "--inh-caps=-all",
            *([f"--bounding-set={_CAPABILITIES}"] if self.uid == 0 else []),
            "--pdeathsig=KILL",
            "/usr/bin/env",
            "--ignore-environment",
            *(f"{name}={value}" for name, value in self.env.items()),
        ]

    def start(self) -> None:
        command = self.spec.get("command", self._image.entrypoint) + self.spec.get("args", [])
        if self.process:
            self.kill()
            self.exit_codes.append(self.process.returncode)
            self._last_state = self._state()
        self._started_at, self._finished_at = timestamp(), ""
        reader, writer = os.pipe()
        shared = self.pod.shared_pids
        pids = [os.open(shared.namespace, os.O_RDONLY)] if shared else []
        self.pid = 0
        self.process = self.pod.lab.spawn(
            "bwrap",
            *(("--pidns", *pids) if shared else ("--unshare-pid", "--as-pid-1")),
            *("--unshare-ipc", "--die-with-parent"),
            *("--unshare-uts", "--hostname", self.pod.name, "--chdir", "/", "--info-fd", writer),
            *self._file_system(),
            *self._as_user(),
            *(expand(word, self.env) for word in command),
            name=f"{self.pod.namespace}.{self.pod.name}.{self.name}",
            host=self.pod.host,
            pass_fds=[writer, *pids],
        )
        for descriptor in (writer, *pids):
            os.close(descriptor)
        with os.fdopen(reader) as info:
            description = info.read()
        if not description:
            raise RuntimeError(f"cannot start {self.name}: {self.log()}")
        self.pid = json.loads(description)["child-pid"]
        if shared:
            shared.track(self.name, self.pid)
        self.starts += 1
        self._run_post_start_hook()

    def use(self, reference: str, image: Image) -> None:
        """Gives the container another image, from its next start."""
        self.spec["image"], self._image = reference, image

    def _run_post_start_hook(self) -> None:
        """As under the kubelet, the start lasts as long as the hook, and fails with it."""
        hook = self.spec.get("lifecycle", {}).get("postStart")
        if hook:
            self.exec_once_started(*hook["exec"]["command"])

    def exec_once_started(self, *command) -> None:
        """Kills the container if the command fails."""

        def set_up() -> bool:
            self.require_running()
            return Path(f"/proc/{self.pid}/comm").read_text() != "bwrap\n"

        eventually(set_up, f"{self.pod}'s {self.name} to have its root folder", every=0.01)
        result = self.exec(*command, check=False)
        if result.returncode != 0:
            self.kill()
            raise RuntimeError(f"{self.pod}: {command} failed in {self.name}: {result.stderr}")

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def require_running(self) -> None:
        """Raises an error that `eventually` does not wait out."""
        if not self.running:
            raise RuntimeError(f"{self.pod}: {self.name} exited:\n{self.log()[-2000:]}")

    def children(self) -> list[int]:
        """The first process's children, by their IDs outside the container."""
        tasks = Path(f"/proc/{self.pid}/task").iterdir()
        return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]

    def signal(self, number: int) -> None:
        if self.running:
            with suppress(ProcessLookupError):
                # Until its first process is known, the container is bubblewrap's process group.
                os.kill(self.pid or -self.process.pid, number)

    def terminate(self) -> None:
        """Runs the preStop hook, whose failure changes nothing, and sends SIGTERM."""
        hook = self.spec.get("lifecycle", {}).get("preStop", {})
        if self.running and hook:
            sleep = ["sleep", hook.get("sleep", {}).get("seconds", 0)]
            self.exec(*hook.get("exec", {}).get("command", sleep), check=False)
        self.signal(signal.SIGTERM)

    def stop(self, grace: float) -> None:
        self.terminate()
        self.wait(grace)

    def wait(self, timeout: float) -> None:
        """Gives the container this long to end, then kills it."""
        with suppress(subprocess.TimeoutExpired):
            if self.running:
                self.process.wait(max(timeout, 0))
        self.kill()

    def kill(self) -> None:
        """Kills every process of the container at once."""
        if self.running:
            self.signal(signal.SIGKILL)
            self.process.wait()
        if self.pod.shared_pids:
            self.pod.shared_pids.kill_rest_of(self.name)

    def exec(self, *command, **options) -> subprocess.CompletedProcess:
        """Like `kubectl exec`."""
        enter = ["nsenter", f"--target={self.pid}", "--all", "--root", "--wd"]
        return run(*enter, *self._as_user(), *command, **options)

    def log(self) -> str:
        return self.process.output()

    def passes(self, probe: dict) -> bool:
        if "exec" in probe:
            return self.exec(*probe["exec"]["command"], check=False).returncode == 0
        get = probe["httpGet"]
        url = self.pod.url(
            self.pod.port(get["port"]), get["path"], get.get("scheme", "http").lower()
        )
        return 200 <= self.pod.lab.http("GET", url, timeout=5, tls=_TRUSTING).status < 400

    def _state(self) -> dict:
        if not self.process:
            return {"waiting": {"reason": "PodInitializing"}}
        if (code := self.process.poll()) is None:
            return {"running": {"startedAt": self._started_at}}
        self._finished_at = self._finished_at or timestamp()
        times = {"startedAt": self._started_at, "finishedAt": self._finished_at}
        outcome = {"exitCode": 128 - code if code < 0 else code}
        return {"terminated": outcome | times | {"reason": "Error" if code else "Completed"}}

    def status(self) -> dict:
        state = self._state()
        is_init = not self.is_sidecar and self.spec not in self.pod.spec["containers"]
        completed = state.get("terminated", {}).get("exitCode") == 0
        return {
            "name": self.name,
            "image": self.spec["image"],
            "imageID": "",
            "ready": completed if is_init else "running" in state,
            "started": "running" in state,
            "restartCount": max(self.starts - 1, 0),
            "state": state,
            "lastState": self._last_state,
        }


def _bind(source: Path, target: str, read_only: bool) -> list:
    # Left to itself, bubblewrap makes the parents of a mount point private to root.
    parent = Path(re.sub("^/var/run/", "/run/", target)).parent
    return ["--dir", parent, "--ro-bind" if read_only else "--bind", source, target]
