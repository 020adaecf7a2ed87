"""What `make dist` writes."""

import hashlib
import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest
import yaml

from lab import REPOSITORY
from lab.paths import installed
from lab.process import run

ARCH = run("dpkg", "--print-architecture").stdout.strip()
IMAGE = REPOSITORY / f"build-{ARCH}/image"


@pytest.fixture(scope="module")
def deb(version) -> Path:
    return REPOSITORY / f"dist/patroni-hush_{version}_{ARCH}.deb"


@pytest.fixture(scope="module")
def image(tarball) -> Path:
    return tarball.with_name(tarball.name.replace(".tar.gz", ".oci.tar"))


def test_the_program_is_static_and_position_independent(program, unpacked):
    headers = run("readelf", "--wide", "--file-header", "--segments", "--dynamic", program).stdout
    assert "Position-Independent Executable" in headers
    assert "GNU_RELRO" in headers
    assert "INTERP" not in headers and "NEEDED" not in headers
    executables = [f for f in unpacked.rglob("*") if f.is_file() and f.stat().st_mode & 0o111]
    assert executables == [program]


def test_it_runs_in_an_empty_root(program, version, tmp_path):
    shutil.copy(program, tmp_path)
    assert run("chroot", tmp_path, "/patroni-hush", "version").stdout == f"patroni-hush {version}\n"

    pod = (REPOSITORY / "test/pods/patroni.yaml").read_text()
    inject = ["inject", "-f", "-", "--api-ip", "198.19.0.1"]
    injected = run("chroot", tmp_path, "/patroni-hush", *inject, input=pod).stdout
    assert "patroni-hush-spare" in injected


def test_the_checksums_fit(tarball, deb, image):
    for file in (tarball, deb, image):
        checked = run("sha256sum", "--check", f"{file.name}.sha256", cwd=file.parent)
        assert checked.stdout == f"{file.name}: OK\n"


def test_the_deb_and_the_image_hold_the_same_file(program, deb, image, tmp_path):
    run("dpkg-deb", "--extract", deb, tmp_path / "deb")
    run("skopeo", "copy", f"oci-archive:{image}", f"oci:{tmp_path}/layout:copy")
    run("umoci", "raw", "unpack", "--image", f"{tmp_path}/layout:copy", tmp_path / "image")
    for root in (tmp_path / "deb", tmp_path / "image", IMAGE):
        assert (root / "usr/bin/patroni-hush").read_bytes() == program.read_bytes()
    assert run("dpkg-deb", "--field", deb, "Depends").stdout.strip() == ""


def test_the_image_is_small_and_has_no_other_program(image):
    config = json.loads(run("skopeo", "inspect", "--config", f"oci-archive:{image}").stdout)
    assert (config["os"], config["architecture"]) == ("linux", ARCH)
    assert config["config"]["User"] == "65532:65532"
    files = [file for file in IMAGE.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 20_000_000
    assert [file.name for file in files if file.stat().st_mode & 0o111] == ["patroni-hush"]


def test_scanners_can_tell_what_is_inside(program, unpacked, deb):
    doc = unpacked / "share/doc/patroni-hush"
    components = json.loads((doc / "patroni-hush.cdx.json").read_text())["components"]
    versions = {each["name"]: each["version"] for each in components}
    wanted = {"libc6-dev", "libpq-dev", "libprotobuf-dev", "libsimdjson-dev", "libssl-dev"}
    assert wanted <= versions.keys()
    assert f"OpenSSL {versions['libssl-dev'].partition('-')[0]} ".encode() in program.read_bytes()

    built_using = run("dpkg-deb", "--field", deb, "Static-Built-Using").stdout
    for name, version in versions.items():
        record = (IMAGE / "var/lib/dpkg/status.d" / name).read_text()
        assert f"\nVersion: {version}\n" in record
        source = re.search("Source: (.+)", record)[1]
        assert f"{source} (= {version})" in built_using
        assert (doc / "licenses" / source).stat().st_size > 0


def test_the_krew_manifest_installs_the_plugin(tarball, version, tmp_path):
    """Takes krew's steps. The release workflow also runs krew itself."""
    url = f"https://example.com/hush/releases/download/v{version}"
    spec = yaml.safe_load(run(REPOSITORY / "scripts/dist/krew.sh", url, tarball).stdout)["spec"]
    [platform] = spec["platforms"]
    assert spec["version"] == f"v{version}"
    assert platform["selector"] == {"matchLabels": {"os": "linux", "arch": ARCH}}
    assert platform["uri"] == f"{url}/{tarball.name}"
    assert platform["sha256"] == hashlib.sha256(tarball.read_bytes()).hexdigest()

    with tarfile.open(tarball) as archive:
        assert all(each.isfile() or each.isdir() for each in archive), "krew refuses links"
        archive.extractall(tmp_path / "download")
    store = tmp_path / "store"
    store.mkdir()
    for move in platform["files"]:
        for file in list((tmp_path / "download").glob(move["from"])):
            file.rename(store / move["to"] / file.name)
    (tmp_path / "kubectl-hush").symlink_to(store / platform["bin"])

    kubectl = installed("kubernetes") / "bin/kubectl"
    shown = run(kubectl, "hush", "version", env={"PATH": str(tmp_path), "HOME": str(tmp_path)})
    assert shown.stdout == f"patroni-hush {version}\n"
    assert (store / "LICENSE").exists()


@pytest.mark.parametrize(
    ("dsn", "cause"),
    [
        ("gssencmode=require password=sesame", "Kerberos"),
        ("postgresql://me:sesame@db/x?krbsrvname=postgres", "Kerberos"),
        ("ldap://directory.test/dc=example?description?one?(cn=sesame)", "LDAP"),
    ],
)
def test_a_dsn_that_asks_for_kerberos_or_ldap_is_refused(program, tmp_path, dsn, cause):
    shutil.copy(program, tmp_path)
    agent = ["chroot", tmp_path, "/patroni-hush", "agent", f"--postgres-dsn={dsn}"]
    refused = run("unshare", "--net", *agent, check=False, timeout=10)
    assert refused.returncode == 2
    assert re.search(f"--postgres-dsn: .*asks for {cause}", refused.stderr)
    assert "sesame" not in refused.stderr
