"""Facebook's "Why am I seeing this ad?", in English, as text or HTML. Types have ProPublica's names."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from skewscope.ads._formats.evidence import POTENTIAL, STATED, Reason

LONGEST = 20_000  # characters of text; a real explanation has under 1,000
_OPENING = r"(?:One reason you're seeing this ad is that|You're seeing this ad because) "
_AIM = r"(?:wants to reach|added you to)"
_LEAD = re.compile(
    rf"(?:{_OPENING}|(?P<potential>There may be other reasons you're seeing this ad, including that ))"
    rf"(?P<advertiser>.{{1,200}}?) (?={_AIM} )"
)
# A full stop ends a sentence, unless it follows an initial or a short title.
_END = r"(?:(?<!\b[A-Z])(?<!\b(?:St|Mt|Ft|Dr|Mr|Jr|Sr))\.(?= |$)|\.?$|\.(?= (?:This|There|Learn|Facebook) ))"
_SENTENCE = re.compile(rf".+?{_END}")
_TEXT = r"(?:(?! There may be other reasons).){1,300}?"

_PEOPLE = "wants to reach people "
_AUDIENCE = f"{_PEOPLE}who are part of an audience "
_LIKES = "based on activity such as liking Pages or clicking on ads"
_FAMILY = "activity on the Facebook family of apps and services"
_REASONS = [
    (kind, re.compile(pattern + _END))
    for kind, pattern in (
        ("Interest", f"{_PEOPLE}interested in ({_TEXT}), {_LIKES}"),
        ("Interest", f"{_PEOPLE}interested in ({_TEXT})"),
        ("Segment", rf'{_AUDIENCE}called "({_TEXT})\.?"'),
        ("Agency", f"{_AUDIENCE}created based on data provided by ({_TEXT})"),
        ("Agency", f"{_AUDIENCE}created based on information from (data providers)"),
        ("Retargeting", "wants to reach (people who may be similar to their customers)"),
        ("Retargeting", f"{_PEOPLE}who were (recently near their business)"),
        ("Website", "wants to reach (people who have visited their website or used one of their apps)"),
        ("Like", f"{_PEOPLE}who like their [Pp]age"),
        ("List", "added you to a list of people they want to reach on Facebook"),
        ("Activity", f"added you to an audience of people they want to reach, based on your ({_FAMILY})"),
    )
]
_DEMOGRAPHICS = re.compile(
    r"wants to reach (?:people|(?P<Gender>women|men))(?: ages? (?P<Age>\d+(?: to \d+| and older)?))?"
    r"(?: who (?:live or were recently|live|were recently) (?:near (?P<City>[^,]{1,80}), "
    rf"(?P<State>{_TEXT})|(?:in|near) (?P<Region>{_TEXT})))?{_END}"
)
_TELLING = re.compile(r"reach|reason|because|interest|audience|target|added you|based on", re.IGNORECASE)
_STOCK_PHRASES = (
    "This is information based on your Facebook profile and where you've connected to the internet.",
    "This is based on a combination of factors, such as your activity on Facebook and other apps and "
    "websites, as well as where you connect to the internet.",
    "This is based on information from your Facebook profile and your mobile device.",
    "They were able to reach you because you're on their customer list or you've provided them with your "
    "contact information off of Facebook.",
    "This includes sharing links to their website, interacting with their content (such as clicking ads, "
    "watching videos, or saving content) or directly interacting (such as messaging) with them.",
    "Facebook works with data providers to help businesses find the right audiences for their ads.",
    *("Learn more about data providers.", "Learn more about Facebook Ads", "Learn more.", "Learn more"),
    # The buttons around the text.
    *("Close", "About This Facebook Ad", "Why Am I Seeing This Ad?", "Options", "gear", "info", "Yes", "No"),
    *("Manage Your Ad Preferences", "Tell Us What You Think", "Was this explanation useful?"),
    "Thanks for your rating.",
)
_NOTHING_NEW = re.compile(
    f"(?:{'|'.join(map(re.escape, _STOCK_PHRASES))})(?= |$)|"
    f"This is based on customer information provided by {_TEXT}{_END}"
)


@dataclass(frozen=True, slots=True)
class Explanation:
    advertiser: str | None = None
    reasons: list[Reason] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    @property
    def whole(self) -> bool:
        """Whether no attribute can have gone unread. An unknown button beside a known reason hides none."""
        return not any(not self.reasons or _TELLING.search(wording) for wording in self.unread)


def plain_text(content: str) -> str:
    if re.search(r"<(div|span|b|p|br|html)\b", content):
        from bs4 import BeautifulSoup

        content = BeautifulSoup(content, "html.parser").get_text(" ")
    text = " ".join(content.replace("’", "'").replace("“", '"').replace("”", '"').split())
    return re.sub(r'called " ?(.{1,300}?) ?"', r'called "\1"', re.sub(r" ([.,])(?= |$)", r"\1", text))


def split_explanations(content: str) -> list[str]:
    """The explanations in a file, each from its opening words. What stands before the first goes with it."""
    text = plain_text(content)
    starts = [0, *[found.start() for found in re.finditer(_OPENING, text)][1:], len(text)]
    return [text[start:end] for start, end in pairwise(starts) if text[start:end].strip()]


@lru_cache(maxsize=1 << 14)
def parse(content: str) -> Explanation:
    """The reasons that an explanation gives. Every sentence that is not understood is kept in `unread`."""
    text, at = plain_text(content).strip(), 0
    if len(text) > LONGEST:
        return Explanation(unread=[f"{text[:200]}… (longer than the limit of {LONGEST:,} characters)"])
    advertiser, reasons, unread = None, [], []
    while at < len(text):
        if lead := _LEAD.match(text, at):
            advertiser = advertiser or lead["advertiser"]
            found, end = _reasons(text, lead.end(), POTENTIAL if lead["potential"] else STATED)
            reasons += found
            if not end:
                end = _sentence_end(text, lead.end())
                unread.append(text[lead.end() : end])
        elif known := _NOTHING_NEW.match(text, at):
            end = known.end()
        else:
            next_lead = _LEAD.search(text, at, end := _sentence_end(text, at))
            end = next_lead.start() if next_lead else end
            unread.append(text[at:end].strip())
        at = end + text.startswith(" ", end)
    return Explanation(advertiser, reasons, unread)


def _reasons(text: str, at: int, role: str) -> tuple[list[Reason], int]:
    """The reasons in the sentence at `at`, and where it ends; 0 if it is not understood."""
    for kind, pattern in _REASONS:
        if found := pattern.match(text, at):
            return [Reason(found[1] if pattern.groups else kind, kind, role)], found.end()
    if found := _DEMOGRAPHICS.match(text, at):
        return [Reason(value, kind, role) for kind, value in found.groupdict().items() if value], found.end()
    return [], 0


def _sentence_end(text: str, at: int) -> int:
    found = _SENTENCE.match(text, at)
    return found.end() if found else len(text)
