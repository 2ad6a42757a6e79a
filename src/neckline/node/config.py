"""The node's configuration file."""

import re
from dataclasses import dataclass, fields, is_dataclass, replace
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from neckline.node.rules import Rule
from neckline.outcome.errors import RefusedError
from neckline.outcome.settings import Strict, read_toml

CONFIG_FORMAT = 1
LINK_NAME = "status-link.txt"  # in the storage folder
_BACKSLASHES = r"Write a Windows path in single quotes, as 'D:\neckline'"


def _known_format(number: int) -> int:
    if number != CONFIG_FORMAT:
        raise ValueError(f"this release reads format {CONFIG_FORMAT}, not {number}. Upgrade neckline")
    return number


def _ae_title(title: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title.strip()):
        raise ValueError("an AE title has 1 to 16 plain characters, without accents or backslashes")
    return title.strip()


AeTitle = Annotated[str, AfterValidator(_ae_title)]
Positive = Annotated[float, Field(gt=0, le=10**6)]


@dataclass(frozen=True)
class Caller(Strict):
    ae_title: AeTitle
    address: str  # or a network, as 10.1.2.0/24

    def __post_init__(self) -> None:
        ip_network(self.address)

    def is_at(self, address: str) -> bool:
        found = ip_address(address)
        return (getattr(found, "ipv4_mapped", None) or found) in ip_network(self.address)


@dataclass(frozen=True)
class Destination(Strict):
    name: str
    ae_title: AeTitle | None = None
    host: str | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    tls: bool | None = None  # by default, whenever there is a [tls] table
    folder: Path | None = None
    shared: bool = False  # other accounts may read what is written to the folder

    def __post_init__(self) -> None:
        peer = self.ae_title, self.host, self.port
        if any(peer) if self.folder else not all(peer):
            raise ValueError("give either a folder, or ae_title, host and port")


@dataclass(frozen=True)
class Tls(Strict):
    certificate: Path
    key: Path
    trusted: Path  # the certificates of peers, or of their authority
    incoming: bool = True


@dataclass(frozen=True)
class StatusPage(Strict):
    enabled: bool = True
    address: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 11180
    host: Annotated[str, Field(pattern=r"^[A-Za-z0-9.:-]+$")] | None = None  # by which browsers reach it
    certificate: Path | None = None
    key: Path | None = None

    def __post_init__(self) -> None:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("give both certificate and key")
        if not (ip_address(self.address).is_loopback or (self.certificate and self.host)):
            raise ValueError("an address beyond this computer needs TLS: give certificate, key, and the host it names")


@dataclass(frozen=True)
class Limits(Strict):
    object_mb: Positive = 600
    series_mb: Positive = 4000
    series_objects: Annotated[int, Field(ge=1)] = 4000
    associations: Annotated[int, Field(ge=1, le=200)] = 10
    free_mb: Annotated[float, Field(ge=0)] = 1000  # kept free, so that what was accepted can be finished
    network_seconds: Positive = 60
    work_seconds: Positive = 1800


@dataclass(frozen=True)
class Config(Strict):
    format: Annotated[int, AfterValidator(_known_format)]
    storage: Path
    destinations: Annotated[tuple[Destination, ...], Field(min_length=1)]
    ae_title: AeTitle = "NECKLINE"
    address: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 11112
    callers: tuple[Caller, ...] = ()
    tls: Tls | None = None
    watch: Path | None = None
    rules: tuple[Rule, ...] = (Rule("every CT"),)
    models: tuple[str, ...] = ()  # folders, installed names or "built-in"; by default it and all installed
    aliases: Path | None = None
    keyhole: bool = False
    quiet_seconds: Positive = 30
    broken_off_seconds: Positive = 600  # the quiet period after a transfer that did not end well
    retry_seconds: Positive = 5  # the first wait, which then doubles
    keep_days: Positive = 30
    limits: Limits = Limits()
    status: StatusPage = StatusPage()

    def __post_init__(self) -> None:
        if not ip_address(self.address).is_loopback and not self.callers:
            raise ValueError("an address beyond this computer needs [[callers]], the systems that may send")
        names = [destination.name for destination in self.destinations]
        if len(set(names)) < len(names):
            raise ValueError("two destinations share a name")
        for rule in self.rules:
            for name in set(rule.send_to or ()) - set(names):
                raise ValueError(f"the rule '{rule.name}' sends to '{name}', which is not among the destinations")
        if not self.tls and any(destination.tls for destination in self.destinations):
            raise ValueError("a destination with tls = true needs the [tls] table")


def read_config(path: Path) -> Config:
    """Paths in the file are relative to its folder."""
    try:
        config = _anchored(read_toml(path, Config), path.absolute().parent)
    except RefusedError as error:
        if re.search("Unescaped|hex value", str(error)):
            raise RefusedError(f"{error} {_BACKSLASHES}.") from error
        raise
    incoming = [folder.resolve() for folder in (config.storage, config.watch) if folder]
    folders = incoming + [each.folder.resolve() for each in config.destinations if each.folder]
    if any(other.is_relative_to(folder) for n, folder in enumerate(incoming) for other in _without(folders, n)):
        raise RefusedError(f"{path.name}: storage and watch may not hold each other or a destination. Separate them.")
    return config


def _without(folders: list[Path], number: int) -> list[Path]:
    return folders[:number] + folders[number + 1 :]


def _model(model: str, folder: Path) -> str:
    """A single word is a model's name, unless a model's folder of that name lies beside the file."""
    if model.strip().casefold() == "built-in":
        return "built-in"
    path = _anchored(Path(model), folder)
    return model if re.fullmatch(r"\w[\w.-]*", model) and not (path / "model.json").exists() else str(path)


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, Path):
        # In double quotes, the \n of "D:\neckline" is a line break.
        if not str(value).isprintable():
            raise RefusedError(f"The path {str(value)!r} holds a control character. {_BACKSLASHES}.")
        return folder / value.expanduser()
    if isinstance(value, tuple):
        return tuple(_anchored(each, folder) for each in value)
    if isinstance(value, Config):
        value = replace(value, models=tuple(_model(each, folder) for each in value.models))
    if isinstance(value, Rule) and value.protocol and value.protocol.lower().endswith(".toml"):
        value = replace(value, protocol=str(_anchored(Path(value.protocol), folder)))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{each.name: _anchored(getattr(value, each.name), folder) for each in fields(value)})
    return value
