"""A study is a SQLite file and, beside it, a TOML file that says what to collect, for whom and when."""

import json
import os
import re
import secrets
import tomllib
from collections import Counter
from collections.abc import Iterable
from datetime import time, timedelta
from pathlib import Path
from string import Template
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from skewscope import clock
from skewscope.errors import InputError
from skewscope.options import PathLike
from skewscope.platforms import APIS, DEFAULT, SITES, platform_name, platform_named
from skewscope.study.schedule import Schedule, zone_name
from skewscope.study.store import Connection, create_store, open_store, read_fact, transaction, write_fact

Name = Annotated[str, Meta(min_length=1)]

Language = Annotated[str, Meta(pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]+)*$")]

MAX_DEPTH = 1000
_SECRET_KEY = re.compile(r"password|passwd|secret|token|cookie|api_?key", re.IGNORECASE)
_WRITTEN = {
    "str": "this takes text. Put it in quotes",
    "object": 'this takes settings under a heading of its own, such as [[{}]] with name = "…" below it',
    "array": "this takes a list. Write it in [brackets], or double the brackets of its heading",
    "int": "this takes a whole number",
    "bool": "this takes true or false",
}

STORE_SUFFIX = ".study"
LARGEST_SETTINGS = 16 * 2**20


class Source(Struct, kw_only=True, forbid_unknown_fields=True):
    name: Name
    label: str | None = None
    aliases: list[str] = []
    rss: str | None = None
    graph: str | None = None


class Viewer(Struct, kw_only=True, forbid_unknown_fields=True):
    name: Name
    account: str | None = None
    server: str | None = None
    languages: list[Language] = []
    label: str | None = None
    treatment: str | None = None

    @property
    def login(self) -> str:
        return (self.account or self.name).removeprefix("@")


class Treatment(Struct, kw_only=True, forbid_unknown_fields=True):
    name: Name
    like: str | None = None
    rate: Annotated[float, Meta(ge=0, le=1)] = 1.0


class Plan(Struct, kw_only=True, forbid_unknown_fields=True):
    store: str | None = None
    platform: str = DEFAULT
    server: str | None = None
    graph_server: str = "https://graph.facebook.com"
    function: str | None = None
    feeds: list[Name] = []
    languages: list[Language] = []
    depth: Annotated[int, Meta(ge=1, le=MAX_DEPTH)] = 50
    history_days: Annotated[int, Meta(ge=1, le=3650)] = 7
    interactions: bool = True
    headless: bool = True
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    schedule: Schedule = field(default_factory=Schedule)
    sources: list[Source] = []
    viewers: list[Viewer] = []
    treatments: list[Treatment] = []

    def __post_init__(self) -> None:
        _refuse_repeats("source", (source.name.lower().removeprefix("@") for source in self.sources))
        _refuse_repeats("viewer", (viewer.name for viewer in self.viewers))
        _refuse_repeats("account", (viewer.login.lower() for viewer in self.viewers))
        _refuse_repeats("treatment", (treatment.name for treatment in self.treatments))
        labels = {source.label for source in self.sources}
        for treatment in self.treatments:
            if treatment.like is not None and treatment.like not in labels:
                raise ValueError(
                    f'treatment "{treatment.name}" likes "{treatment.like}", which labels no source'
                )
        for viewer in self.viewers:
            if viewer.treatment not in {None, *(treatment.name for treatment in self.treatments)}:
                raise ValueError(f'"{viewer.treatment}", given to "{viewer.name}", is not in [[treatments]]')


def read_plan(path: Path) -> Plan:
    if not path.is_file():
        raise InputError(f"There is no study file {path}. `skewscope study init` writes one.")
    settings = _plain(read_toml(path), path)
    settings |= {
        name: [settings[name]] for name in ("feeds", "languages") if isinstance(settings.get(name), str)
    }
    if settings.get("viewers") and "platform" not in settings:  # a guess would send secrets to the wrong host
        raise InputError(f'{path} names no platform. Add a line such as platform = "{DEFAULT}" at its top.')
    try:
        settings["platform"] = platform_name(str(settings.get("platform", DEFAULT)))
        return msgspec.convert(settings, Plan, strict=False)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{path}{_explained(str(error))}") from None


def _explained(error: str) -> str:
    """msgspec's message, in the words of a study file and with the next step."""
    cause, _, place = error.partition(" - at `$.")
    place = re.sub(r"\[(\d+)\]", lambda index: f" no. {int(index[1]) + 1}", place.rstrip("`"))
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause):
        at_top = unknown[1] in Plan.__struct_fields__
        step = "Move it above the first [heading]" if at_top else "Check its spelling, or remove it"
        cause = f"there is no setting `{unknown[1]}`{' here' * at_top}. {step}"
    elif (kind := re.match(r"Expected `(\w+)[^`]*`, got", cause)) and kind[1] in _WRITTEN:
        cause = _WRITTEN[kind[1]].format(place.partition(" ")[0])
    return f"{f', {place}' if place else ''}: {cause.replace('Object missing required field', 'it needs')}."


def plan_of(db: Connection, study: PathLike) -> Plan:
    """A study's plan. A store that travels without its study file has only its time zone."""
    if (settings := settings_path(study)).exists():
        return read_plan(settings)
    return Plan(schedule=Schedule(timezone=read_fact(db, "timezone") or "UTC"))


def study_timezone(db: Connection, study: PathLike) -> str | None:
    """The study's time zone, unless it is UTC, which is the same as naming none."""
    zone = plan_of(db, study).schedule.timezone
    return None if zone == "UTC" else zone


def _plain(value: Any, path: Path) -> Any:
    """Settings with lower-case keys and trimmed text, refused if one holds a secret."""
    if isinstance(value, dict):
        if secret := next(filter(_SECRET_KEY.search, value), None):
            raise InputError(
                f"{path} has a setting `{secret}`. A study file gets shared, so it takes no secrets. Remove "
                "the line, and use `skewscope study login` or the variable that `skewscope collect` names."
            )
        return {key.lower().replace("-", "_"): _plain(item, path) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, path) for item in value]
    if isinstance(value, time):
        return value.isoformat()
    return value.strip() if isinstance(value, str) else value


def _refuse_repeats(kind: str, names: Iterable[str]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise ValueError(f'the {kind} "{name}" is listed {times} times. Keep one')


def is_settings(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def settings_path(study: PathLike) -> Path:
    path = Path(study).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder, and a study is a file. Name one, such as {path / 'my.study'}.")
    return path if is_settings(path) else path.with_suffix(".toml")


def store_path(study: PathLike) -> Path:
    path = Path(study).expanduser()
    if not is_settings(path):
        return path
    named = read_toml(path).get("store") if path.is_file() else None
    return path.parent / Path(str(named)).expanduser() if named else path.with_suffix(STORE_SUFFIX)


def profile_path(pseudonym: str) -> Path:
    """A viewer's browser profile. It holds their login, so it is kept away from the study's folder."""
    home = os.environ.get("SKEWSCOPE_HOME") or Path.home() / ".skewscope"
    return Path(home) / "profiles" / re.sub(r"[^\w-]", "_", pseudonym)


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST_SETTINGS:
        raise InputError(f"{path} is over 16 MB, which is too large for a study file. Check the path.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a study file. Check its brackets.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, which TOML must be. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Text values need quotes around them.") from None


def secret_variable(account: str) -> str:
    """The environment variable that holds an account's password or token."""
    return "SKEWSCOPE_SECRET_" + re.sub(r"[^A-Z0-9]", "_", account.upper())


def create_study(study: PathLike, platform: str, timezone: str) -> tuple[Path, Path]:
    """Make whichever of the store and the study file is missing. Neither is ever overwritten."""
    settings, store = settings_path(study), store_path(study)
    has_store = store.exists() and store.stat().st_size > 0
    if has_store:
        with open_store(store):
            if settings.exists():
                raise InputError(
                    f"The study {store} already exists, and was left as it is. Choose another name."
                )
    if settings.exists():
        if store_path(settings).resolve() != store.resolve():
            raise InputError(f"{settings} already exists and is not this study's. Choose another name.")
        timezone = read_plan(settings).schedule.timezone
    try:
        timezone = zone_name(timezone)
    except ValueError as error:
        raise InputError(f"--timezone: {error}.") from None
    if not has_store:
        start_store(store, timezone)
    if not settings.exists():
        settings.write_text(_study_file(store.name, platform, timezone), encoding="utf-8")
    return store, settings


def start_store(store: Path, timezone: str) -> None:
    create_store(store)
    with open_store(store) as db, transaction(db):
        write_fact(db, "created_at", clock.now().isoformat())
        write_fact(db, "timezone", timezone)


def _study_file(store: str, platform: str, timezone: str) -> str:
    account, source, platform_lines = platform_named(platform).template
    named = f"# The SQLite file that holds the data.\nstore = {json.dumps(store, ensure_ascii=False)}\n\n"
    today = clock.now().date()
    return Template(Path(__file__).with_name("template.toml").read_text(encoding="utf-8")).substitute(
        store_lines="" if store.endswith(STORE_SUFFIX) else named,
        apis=", ".join(APIS),
        sites=", ".join(SITES),
        platform=platform,
        platform_lines=platform_lines,
        timezone=timezone,
        seed=secrets.randbelow(10**9),
        start=today,
        end=today + timedelta(weeks=4),
        account=account,
        source=source,
        variable=secret_variable(account),
    )
