"""A container's variables, as the kubelet works them out."""

import math
import re

from lab.lab import Lab
from lab.volumes import data_of, field_of

_UNITS = {"": 1, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}


def environment_of(lab: Lab, pod: dict, container: dict, base: dict[str, str]) -> dict[str, str]:
    """`base` holds the variables of the image and of the node, which the spec can override."""
    env = dict(base)
    for source in container.get("envFrom", []):
        kind = "configMap" if "configMapRef" in source else "secret"
        for key, value in data_of(lab, pod, kind.lower(), source[f"{kind}Ref"]).items():
            env[source.get("prefix", "") + key] = value.decode()
    for variable in container.get("env", []):
        match variable.get("valueFrom"):
            case None:
                value = expand(variable.get("value", ""), env)
            case {"fieldRef": field}:
                value = field_of(pod, field["fieldPath"])
            case {"resourceFieldRef": field}:
                value = _resource(pod, field.get("containerName", container["name"]), field)
            case {"secretKeyRef": source}:
                value = data_of(lab, pod, "secret", source).get(source["key"], b"").decode()
            case {"configMapKeyRef": source}:
                value = data_of(lab, pod, "configmap", source).get(source["key"], b"").decode()
            case other:
                raise NotImplementedError(f"the lab cannot set a variable from {other}")
        env[variable["name"]] = value
    return env


def expand(text: str, env: dict[str, str]) -> str:
    """Replaces $(NAME) as Kubernetes does: unknown names stay, and $$ is a dollar sign."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda m: env.get(m[1], m[0]) if m[1] else "$", text)


def _resource(pod: dict, name: str, field: dict) -> str:
    """An unset limit reads as 0 here. Under a kubelet it reads as the size of the node."""
    containers = pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    [resources] = [each.get("resources", {}) for each in containers if each["name"] == name]
    section, resource = field["resource"].split(".")
    amount = _quantity(resources.get(section, {}).get(resource, "0"))
    return str(math.ceil(amount / (_quantity(field.get("divisor", "1")) or 1)))


def _quantity(text: str) -> float:
    number, unit = re.fullmatch(r"([\d.]+)(\D*)", text).groups()
    return float(number) * _UNITS[unit]
