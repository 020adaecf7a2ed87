"""An image registry on the lab's network, with a certificate that the guest trusts."""

import json
import re

from lab import REPOSITORY, Lab, eventually
from lab.paths import BINARY
from lab.process import run

PORT = 5000


class Registry:
    def __init__(self, lab: Lab):
        self._lab = lab
        address, key = lab.network.hub.address, lab.folder / "registry.pem"
        self.image = f"{address}:{PORT}/patroni-hush"
        self.version = run(BINARY, "version").stdout.split()[1]
        self._env = {"SSL_CERT_FILE": str(lab.control_plane.ca_file), "IMAGE": self.image}

        lab.control_plane.ca.issue_cert(address).private_key_and_cert_chain_pem.write_to_path(key)
        tls = {"certificate": str(key), "key": str(key)}
        config = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(lab.folder / "registry")}},
            "http": {"addr": f"{address}:{PORT}", "tls": tls},
        }
        (lab.folder / "registry.yml").write_text(json.dumps(config))
        lab.spawn("docker-registry", "serve", lab.folder / "registry.yml")
        url = f"https://{address}:{PORT}/v2/"
        eventually(lambda: lab.http("GET", url, tls=lab.api.tls).status == 200, "the registry")

    def push_as_the_readme_says(self) -> None:
        [command] = re.findall("^skopeo .*", (REPOSITORY / "README.md").read_text(), re.MULTILINE)
        self._lab.run("sh", "-c", f'cd "$0" && {command}', REPOSITORY, env=self._env)

    def skopeo(self, *arguments: str) -> str:
        return self._lab.run("skopeo", *arguments, env=self._env).stdout

    def tag(self, tag: str) -> str:
        """Gives the image another tag, and returns its whole name."""
        self.skopeo("copy", f"docker://{self.image}:{self.version}", f"docker://{self.image}:{tag}")
        return f"{self.image}:{tag}"
