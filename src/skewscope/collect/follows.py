"""Which of the sources an account does not follow."""

from collections.abc import Mapping

from skewscope.collect.account import Account, Profile, pages

MOST_PAGES = 100


def unfollowed(account: Account, sources: Mapping[str, Profile]) -> list[str]:
    missing = {profile.id: source for source, profile in sources.items() if profile.id != account.me.id}
    for people in pages(account.following, MOST_PAGES):
        for profile, _ in people.found:
            missing.pop(profile.id, None)
        if not missing:
            break
    return sorted(missing.values())
