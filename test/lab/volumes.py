"""A pod's volumes, as folders laid out the way the kubelet lays them out."""

import base64
import json
import os
import re
import shutil
import tempfile
import threading
from pathlib import Path

from lab.api import ApiError
from lab.lab import Lab
from lab.process import run


def field_of(pod: dict, path: str) -> str:
    """The downward API."""
    if keyed := re.fullmatch(r"metadata\.(labels|annotations)\['(.*)'\]", path):
        return pod["metadata"].get(keyed[1], {}).get(keyed[2], "")
    section, field = path.split(".")
    if field in ("labels", "annotations"):
        return "\n".join(f"{k}={json.dumps(v)}" for k, v in pod[section].get(field, {}).items())
    return pod[section][field]


def data_of(lab: Lab, pod: dict, kind: str, source: dict) -> dict[str, bytes]:
    """The contents of the "configmap" or "secret" that `source` refers to."""
    name = source.get("name") or source["secretName"]
    try:
        found = lab.api.get(f"/api/v1/namespaces/{pod['metadata']['namespace']}/{kind}s/{name}")
    except ApiError as error:
        if error.status == 404 and source.get("optional"):
            return {}
        raise
    decode = base64.b64decode if kind == "secret" else str.encode
    return {key: decode(value) for key, value in found.get("data", {}).items()}


class Volume:
    def __init__(self, lab: Lab, pod: dict, spec: dict, folder: Path):
        self._lab, self._pod, self._lock = lab, pod, threading.Lock()
        self._group = pod["spec"].get("securityContext", {}).get("fsGroup")
        [(self._kind, self._source)] = [item for item in spec.items() if item[0] != "name"]
        self.read_only = self._kind not in ("emptyDir", "persistentVolumeClaim")
        self.path = folder / spec["name"]
        if self._kind == "persistentVolumeClaim":
            claims = lab.folder / "claims" / pod["metadata"]["namespace"]
            self.path = claims / self._source["claimName"]
        self.path.mkdir(parents=True, exist_ok=True)
        if self._source.get("medium") == "Memory" and (limit := self._source.get("sizeLimit")):
            run("mount", "-t", "tmpfs", "-o", f"size={limit.rstrip('i')}", "tmpfs", self.path)
        self.path.chmod(0o777)
        if self._group is not None:
            os.chown(self.path, -1, self._group)
            self.path.chmod(0o2777)
        self.sync()

    def sync(self, new_token: bool = True) -> None:
        """Reads the sources again, and swaps all files in one step."""
        with self._lock:
            self._keep_token = not new_token
            if self.read_only:
                self._write_files()

    def _write_files(self) -> None:
        sources = self._source.get("sources", [{self._kind: self._source}])
        files = {}
        for source in sources:
            [(kind, details)] = source.items()
            files |= self._files_of(kind, details)

        version = Path(tempfile.mkdtemp(prefix="..", dir=self.path))
        version.chmod(0o755)
        for name, (content, mode) in files.items():
            file = version / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            file.chmod(mode)
            if self._group is not None:
                os.chown(file, -1, self._group)
                file.chmod(mode | 0o440)

        current = self.path / "..data"
        previous = current.resolve() if current.exists() else None
        (self.path / "..next").symlink_to(version.name)
        (self.path / "..next").replace(current)
        for entry in version.iterdir():
            if not (self.path / entry.name).is_symlink():
                (self.path / entry.name).symlink_to(f"..data/{entry.name}")
        if previous:
            shutil.rmtree(previous)

    def _files_of(self, kind: str, source: dict) -> dict[str, tuple[bytes, int]]:
        mode = self._source.get("defaultMode", 0o644)
        if kind == "serviceAccountToken":
            file = self.path / source["path"]
            token = file.read_bytes() if self._keep_token else self._token().encode()
            return {source["path"]: (token, 0o600 if self._group else mode)}
        if kind == "downwardAPI":
            # The lab enforces no resources, and leaves out the files that would state them.
            return {
                item["path"]: (field_of(self._pod, item["fieldRef"]["fieldPath"]).encode(), mode)
                for item in source["items"]
                if "fieldRef" in item
            }
        if kind not in ("configMap", "secret"):
            raise NotImplementedError(f"the lab has no {kind} volumes")
        data = data_of(self._lab, self._pod, kind.lower(), source)
        items = source.get("items") or [{"key": key, "path": key} for key in data]
        return {
            item["path"]: (data[item["key"]], item.get("mode", mode))
            for item in items
            if item["key"] in data or not source.get("optional")
        }

    def _token(self) -> str:
        metadata = self._pod["metadata"]
        return self._lab.token(
            metadata["namespace"],
            self._pod["spec"]["serviceAccountName"],
            boundObjectRef={"kind": "Pod", "name": metadata["name"], "uid": metadata["uid"]},
        )
