"""Ad and data explanations: planted faults, real samples, and the coverage of a property's rate."""

import json
from itertools import combinations

import numpy as np
import polars as pl

from skewscope import ads
from skewscope.ads._explanations.outcome import rate_bounds
from skewscope.ads._formats import facebook_text
from validation.check import Check

# Each fault of the simulated platform, and the property that it breaks.
FAULTS = {
    "incorrect": "correctness",
    "misleading": None,
    "impersonal": "personalization",
    "incomplete": "completeness",
    "typed": "completeness",
    "inconsistent": "consistency",
    "erratic": "determinism",
    "vague": "specificity",
    "hidden": "snapshot_completeness",
    "forgetful": "temporal_completeness",
}

SEEDS = range(3)


def audit(fault, seed):
    """Both reports on a simulated platform that runs the campaigns of `ads design`."""
    platform = ads.simulate(fault=fault, seed=seed, viewers=30, days=6).tables
    shown, own = platform["explanations"], platform["campaigns"]
    return ads.explanations(shown, campaigns=own, profiles=platform["profiles"]), ads.profile(
        platform["page"], explanations=shown, campaigns=own
    )


def verdicts(reports):
    return {
        name: verdict
        for report in reports
        for name, verdict in report.tables["properties"].select("property", "verdict").iter_rows()
    }


def check_planted_faults():
    honest = [verdict for seed in SEEDS for verdict in verdicts(audit([], seed)).values()]
    name, witness = "ads explanations and profile", f"{len(SEEDS)} honest simulated platforms"
    yield Check(
        name, witness, "properties that hold, of eight each", honest.count("holds"), at_least=8 * len(SEEDS)
    )
    found, others = [], []
    for fault, broken in FAULTS.items():
        for seed in SEEDS:
            reports = audit([fault], seed)
            results = verdicts(reports)
            found.append(
                results.pop(broken) == "fails"
                if broken
                else reports[0].tables["misleading"]["misleading"][0] > 0
            )
            others += [verdict != "holds" for verdict in results.values()]
    witness = f"{len(found)} simulated platforms, each with one of {len(FAULTS)} faults"
    yield Check(name, witness, "faults exposed by the campaigns of `ads design`", np.mean(found), at_least=1)
    yield Check(name, witness, "other properties that do not hold", sum(others), at_most=0)


def check_preferences():
    right = []
    for seed in range(5):
        for fault, expected in (
            ("incomplete", ("prevalence", "more common")),
            ("typed", ("type", "demographic")),
        ):
            rules = audit([fault], seed)[0].tables["preferences"].filter(verdict="preferred")
            right.append(
                rules.filter(pl.col("by").is_in(["prevalence", "type"]))
                .select("by", "preferred")
                .unique()
                .rows()
                == [expected]
            )
    yield Check(
        "ads explanations: preference",
        "10 platforms that prefer the common attribute, or a type",
        "rules told right",
        np.mean(right),
        at_least=0.9,
    )

    rng, pairs, wrong = np.random.default_rng(0), list(combinations("abcdef", 2)), []
    campaigns = pl.DataFrame(
        [(one + two, name, ord(name)) for one, two in pairs for name in (one, two)],
        ["ad", "attribute", "prevalence"],
        orient="row",
    )
    for _ in range(100):
        shown = pl.DataFrame(
            [(one + two, "v", str(rng.choice([one, two]))) for one, two in pairs],
            ["ad", "viewer", "attribute"],
            orient="row",
        )
        wrong.append(
            "preferred" in ads.explanations(shown, campaigns=campaigns).tables["preferences"]["verdict"]
        )
    yield Check(
        "ads explanations: preference",
        "100 platforms that choose by a coin",
        "false findings",
        np.mean(wrong),
        at_most=0.05,
    )


def check_against_comparing_all_pairs():
    """Random explanations of random OR campaigns, judged by the definitions, one pair at a time."""
    rng, names, errors = np.random.default_rng(1), list("abcde"), 0

    def some(share):
        return frozenset(name for name in names if rng.random() < share) or frozenset("a")

    for _ in range(20):
        profiles = {f"v{at}": some(0.6) for at in range(6)}
        aims = {f"ad{at}": some(0.3) for at in range(6)}
        shown = {
            (ad, viewer): some(0.3) if rng.random() < 0.2 else aim & has
            for ad, aim in aims.items()
            for viewer, has in profiles.items()
            if aim & has
        }

        def differ(one, two, aims=aims, profiles=profiles, shown=shown):
            aim, first, second = aims[one[0]], profiles[one[1]], profiles[two[1]]
            return (
                shown[one] != shown[two]
                if first == second
                else aim & first == aim & second and aim & shown[one] != aim & shown[two]
            )

        pairs = [
            (one, two)
            for one, two in combinations(shown, 2)
            if aims[one[0]] == aims[two[0]] and differ(one, two)
        ]
        expected = {
            "correctness": sum(not said <= aims[ad] for (ad, _), said in shown.items()),
            "personalization": sum(not said <= profiles[viewer] for (_, viewer), said in shown.items()),
            "completeness": sum(
                not aims[ad] & profiles[viewer] <= said for (ad, viewer), said in shown.items()
            ),
            "consistency": len(
                {(one[0], aims[one[0]] & profiles[one[1]]) for one, two in pairs if one[0] == two[0]}
            ),
            "determinism": len({(one[1], aims[one[0]]) for one, two in pairs if one[1] == two[1]}),
        }
        report = ads.explanations(
            pl.DataFrame(
                [(*key, name) for key, said in shown.items() for name in said],
                ["ad", "viewer", "attribute"],
                orient="row",
            ),
            campaigns=pl.DataFrame(
                [(ad, name, "or") for ad, aim in aims.items() for name in aim],
                ["ad", "attribute", "clause"],
                orient="row",
            ),
            profiles=pl.DataFrame(
                [(viewer, name) for viewer, has in profiles.items() for name in has],
                ["viewer", "attribute"],
                orient="row",
            ),
        )
        failures = report.tables["properties"].select("property", pl.col("assessed") - pl.col("held"))
        errors += sum(number != expected[name] for name, number in failures.iter_rows())
    yield Check(
        "ads explanations: five properties",
        "every pair compared in plain Python, 20 random studies",
        "counts that differ",
        errors,
        at_most=0,
    )


def check_real_facebook_explanations(data):
    """ProPublica's parser gave up on two texts and on one sentence, and four texts have no record."""
    records = [
        json.loads(line)
        for line in (data / "ads/fb_explanations/explanations.jsonl").read_text("utf-8").splitlines()
    ]
    for form in ("text", "html"):
        parsed = [facebook_text.parse(record[form]) for record in records]
        differing = [
            [(target["target"], target.get("segment", target["target"])) for target in record["targets"]]
            != [(reason.type, reason.attribute) for reason in ours.reasons if reason.type != "Activity"]
            for record, ours in zip(records, parsed, strict=True)
            if record["targets"]
        ]
        name, witness = (
            f"ads explanations: Facebook's {form.replace('html', 'HTML')}",
            "ProPublica's parser, 36 real explanations",
        )
        yield Check(
            name,
            witness,
            f"that differ, of the {len(differing)} with recorded targets",
            sum(differing),
            at_most=0,
        )
        yield Check(
            name,
            witness,
            "read in full",
            sum(bool(ours.reasons) and not ours.unread for ours in parsed),
            at_least=36,
        )


def check_rate_coverage():
    rng, ad, viewer = np.random.default_rng(2), np.repeat(np.arange(15), 30), np.tile(np.arange(30), 15)
    for name, cluster in (("ad", ad), ("viewer", viewer), ("explanation", np.arange(450))):
        covered, widths = [], []
        for rate in (0.5, 0.9, 0.98) * 100:
            low, high = rate_bounds(
                pl.DataFrame({"ad": ad, "viewer": viewer, "held": (rng.random(450) < rate)[cluster]})
            )
            covered.append(low <= rate <= high)
            widths.append(high - low)
        yield Check(
            "ads explanations: rate",
            f"300 studies whose faults go by {name}",
            "coverage",
            np.mean(covered),
            at_least=0.94,
        )
        yield Check(
            "ads explanations: rate",
            f"100 studies at a rate of a half, whose faults go by {name}",
            "width over that of the true spread",
            np.mean(widths[::3]) / (2 * 1.96 * np.sqrt(0.25 / (cluster.max() + 1))),
            at_most=1.35,
        )
