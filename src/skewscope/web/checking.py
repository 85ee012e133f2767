"""Answer the sample that `labels sample` drew, one post at a time."""

from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from skewscope.errors import InputError
from skewscope.study.labelling import read_answers, read_sample, save_answer
from skewscope.web.pages import local, render

Coder = Annotated[str, Query(max_length=60)]

router = APIRouter()


@router.get("/check")
def ask(request: Request, coder: Coder = "", post: str = "", of: str = "") -> Response:
    """The first post that this coder has not answered, or the one named. The labeller's answer is never shown."""
    sample, answers = read_sample(request.app.state.study), read_answers(request.app.state.study)
    coders = answers["coder"].unique().sort().to_list()
    # `Ann` on the phone and `ann` at the desk must not pass for two coders who agree.
    coder = next((known for known in coders if known.casefold() == coder.strip().casefold()), coder.strip())
    given = answers.filter(coder=coder).join(sample, on=["of", "post"], how="semi", maintain_order="left")
    posts = sample.join(given, on=["of", "post"], how="left", maintain_order="left")
    waiting = posts.filter(of=of, post=post) if post else posts.filter(pl.col("answer").is_null())
    skipped = given.filter(answer="skip")
    return render(
        request,
        "check.html",
        coder=coder,
        coders=coders,
        total=sample.height,
        answered=given.height - skipped.height,
        skipped=skipped.to_dicts(),
        current=next(waiting.iter_rows(named=True), None),
        last=next(given.tail(1).iter_rows(named=True), None),
    )


@router.post("/check")
def answer(
    request: Request,
    coder: Coder,
    of: Annotated[str, Form()],
    post: Annotated[str, Form()],
    answer: Annotated[Literal["yes", "no", "skip", "undo"], Form()],
) -> Response:
    study = request.app.state.study
    if not coder.strip() or read_sample(study).filter(of=of, post=post).is_empty():
        raise InputError("That post is not in the sample, or the coder has no name. Load the page again.")
    save_answer(study, of, post, coder.strip(), None if answer == "undo" else answer)
    undone = {"of": of, "post": post} if answer == "undo" else {}
    return RedirectResponse(local("/check", coder=coder, **undone), 303)
