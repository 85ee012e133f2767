"""Starting a study: an empty store, and a study file that explains itself."""

import json
import re
import secrets
from datetime import timedelta
from pathlib import Path
from string import Template

from skewscope.errors import InputError
from skewscope.options import PathLike
from skewscope.study import clock
from skewscope.study.location import STORE_SUFFIX, settings_path, store_path
from skewscope.study.plan import read_plan
from skewscope.study.schedule import zone_name
from skewscope.study.store import create_store, open_store, transaction, write_fact

_BROWSER = (
    "anna",
    "thepost",
    "# Show the browser's window while it scrolls with `headless = false`.\nheadless = true",
)
# For each platform: an example account, an example source, and its own settings.
_EXAMPLES = {
    "bluesky": (
        "anna.example.com",
        "news.example.com",
        '# For accounts that are hosted elsewhere than at Bluesky:\n# server = "https://pds.example"\n\n'
        '# "following", "discover", or the link or at:// address of any custom feed.\n'
        'feeds = ["following", "discover"]',
    ),
    "mastodon": (
        "anna@social.example",
        "news@social.example",
        '# Each viewer\'s server is the one in its account, unless you name another:\n# server = "https://social.example"\n\n'
        '# "home", "trends", or "list:" and the title of a list.\n'
        'feeds = ["home"]',
    ),
}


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
    account, source, platform_lines = _EXAMPLES.get(platform, _BROWSER)
    named = f"# The SQLite file that holds the data.\nstore = {json.dumps(store, ensure_ascii=False)}\n\n"
    today = clock.now().date()
    return Template(Path(__file__).with_name("template.toml").read_text(encoding="utf-8")).substitute(
        store_lines="" if store.endswith(STORE_SUFFIX) else named,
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
