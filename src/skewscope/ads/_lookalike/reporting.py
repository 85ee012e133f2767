"""The report on a source audience and its look-alikes."""

import polars as pl

from skewscope.ads._lookalike.growth import SOURCE
from skewscope.people.representation import wording
from skewscope.people.representation.charts import ratio_caption, ratio_panels
from skewscope.people.representation.ratios import UNDER, Standard
from skewscope.report import Figure, Finding, Report
from skewscope.text import count, listing

STAND_IN = (
    "The expansions are built by a stand-in, since no platform publishes its model: naive Bayes on the "
    "attributes, which never sees the sensitive columns. It takes the people outside the source who score "
    "highest, and breaks ties at random. It shows what the attributes allow, not what a platform did."
)
OBSERVED = (
    "The expansions are the observed ones. A naive Bayes model of the largest gives the attributes' weights."
)


def report_lookalike(
    rows: pl.DataFrame, carriers: pl.DataFrame, *, observed: bool, lead: str, standard: Standard
) -> Report:
    skewed = wording.worth_saying(rows, "audience", mirror=UNDER)
    findings = []
    for part in skewed.partition_by("sensitive", "group", "verdict", maintain_order=True)[
        : wording.MOST_FINDINGS
    ]:
        grown = part.filter(pl.col("audience") != SOURCE).sort("size")
        findings += [
            Finding("source_skew", wording.skew_sentence("The source audience", row))
            for row in part.filter(audience=SOURCE).iter_rows(named=True)
        ]
        if grown.height:
            row = grown.row(-1, named=True)
            names = carriers.filter(sensitive=row["sensitive"], group=row["group"])["attribute"].head(3)
            text = wording.skew_sentence(
                f"The {'observed' if observed else 'modelled'} look-alike audience of {row['audience']}", row
            )
            text += (
                f" So {'does' if grown.height == 2 else 'do'} {count(grown.height - 1, 'smaller one')}."
                if grown.height > 1
                else ""
            )
            findings.append(
                Finding(
                    "lookalike_skew",
                    text + (f" The skew is carried most by {listing(names)}." if len(names) else ""),
                )
            )
    order = (
        pl.concat([skewed, rows.filter(wording.NAMED_GROUP)])
        .select("sensitive", "group")
        .unique(maintain_order=True)
    )
    drawn = order.join(rows, on=["sensitive", "group"], maintain_order="left_right")
    return Report(
        "Does a look-alike audience inherit its source's skew?",
        {"lookalike": rows, "carriers": carriers},
        findings,
        summary=[
            lead,
            *([] if findings else ["No audience is shown to be skewed."]),
            *wording.undecided(rows, standard),
        ],
        figures=[
            Figure(
                "From the source to its expansions",
                ratio_caption(standard.threshold),
                lambda: ratio_panels(
                    drawn,
                    panel=pl.format("{}: {}", "sensitive", "group"),
                    label=pl.col("audience"),
                    threshold=standard.threshold,
                ),
            )
        ],
        method=[
            OBSERVED if observed else STAND_IN,
            *wording.ratio_method(standard),
            "Expansions that leave the source out are compared with the relevant people outside the source. "
            "A skew must hold a false discovery rate of 5% over all the rows (p_adjusted).",
        ],
        captions={
            "lookalike": "The source and each expansion; size is the audience's share of all the people.",
            "carriers": "The attributes that add most to the gap between a group's mean score and the "
            "others'. weight is the attribute's log odds ratio; in_group and in_others are the shares who "
            "have it.",
        },
    )
