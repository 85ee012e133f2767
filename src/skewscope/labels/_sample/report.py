"""The sentences of `labels sample`."""

from skewscope.feed._measure.correction import score_column
from skewscope.feed._measure.rows import depth_name
from skewscope.labels._sample.priority import USUAL_PRECISION, standard_error
from skewscope.labels._sample.rounds import Round
from skewscope.report import Report
from skewscope.stats.differences import Z
from skewscope.text import count, percent

_METHOD = (
    "Posts were drawn without replacement by priority sampling (Duffield, Lund and Thorup 2007), with chances in "
    "proportion to their exposure times the standard deviation of their label, as the labeller's score gives it. "
    "Every post had a chance above zero."
)


def build_report(drawn: Round) -> Report:
    rows, sheet, of = drawn.rows, drawn.sheet, drawn.rows.question.of[0]
    expected, worst = (
        Z * standard_error(drawn.exposure, drawn.chance, each) for each in (drawn.variance, 0.25)
    )
    has_scores = rows.has(score_column(of)) or not drawn.outcome.is_share
    assumed = (
        "the scores are true chances"
        if has_scores
        else f"{percent(USUAL_PRECISION)} of the rarer label are right"
    )
    in_all = f", which makes {sheet.height:,} in all" * (sheet.height > drawn.size)
    summary = [
        f"Drew {drawn.size:,} of the {count(len(drawn.chance), 'post')} in {depth_name(rows.top[-1])}{in_all}."
    ]
    if drawn.outcome.limits[0] >= 0 and drawn.outcome.limits[1] <= 1:
        summary.append(
            f"With all their answers, the labels' errors leave about ±{100 * expected:.1f} points in the 95% interval "
            f"of {of} if {assumed}, and about ±{100 * worst:.1f} if the labeller is useless. The variation between "
            "units comes on top."
        )
    else:
        summary.append(
            f"With all their answers, the labels' errors leave about ±{expected:.2g} in the mean {of} if "
            "the labeller is useless."
        )
    answer = "yes or no" if drawn.outcome.is_share else "with a number, or yes or no"
    summary.append(
        f"Answer {answer} from the top down, and then add --checked {drawn.kept_in.name} to "
        "`feed measure` or `feed compare`."
        if drawn.kept_in
        else "The sheet is not saved. Add --save sample.xlsx."
    )
    unread = sheet.filter(sheet["text"].is_null() & sheet["link"].is_null()).height
    report = Report(
        "Which posts should a person check?",
        {"sample": sheet},
        summary=summary,
        warnings=[f"{count(unread, 'post')} have no text and no link to judge by. Name a column with --text."]
        * bool(unread),
        method=[_METHOD],
        captions={"sample": "In random order, and without the labels. `chance` is that of being drawn."},
        notes=list(rows.notes),
    )
    report.references = [
        "Duffield, Lund and Thorup (2007). Priority sampling for estimation of arbitrary subset sums. "
        "Journal of the ACM 54."
    ]
    return rows.feed.completed(report)
