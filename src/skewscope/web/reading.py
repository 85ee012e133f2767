"""The reader: the feed, rating, the reasons for a post, the filter's own bias, and the Atom feed."""

from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from skewscope.relevance.explanation import explain
from skewscope.relevance.own_bias import AUDITED, audit_ranking, kept_shares
from skewscope.relevance.personal import NEWEST, PersonalFeed
from skewscope.relevance.ranking import PAGE
from skewscope.web.access import FEED_PATH, PICTURE_POLICY
from skewscope.web.atom import atom_feed
from skewscope.web.pages import local, render

QUESTIONS, ATOM_PAGES = 3, 10
LABELLED = 200  # sources on the page for labelling, the busiest first

Rating = Literal["yes", "no", "none"]
RELEVANT: dict[Rating, bool | None] = {"yes": True, "no": False, "none": None}

router = APIRouter()


async def _feed(request: Request) -> PersonalFeed:
    return request.app.state.feed


Feed = Annotated[PersonalFeed, Depends(_feed)]
After = Annotated[int | None, Query(ge=0, lt=2**63)]


async def _view(
    request: Request, after: After = None, rated: str = "", was: Rating = "none", picture: str = ""
) -> dict[str, object]:
    """What a page of posts keeps in its address."""
    return {"path": request.url.path, "after": after, "rated": rated, "was": was, "picture": picture}


View = Annotated[dict[str, object], Depends(_view)]


@router.get("/")
def read(request: Request, feed: Feed, view: View, after: After = None) -> Response:
    ranking = feed.newest(PAGE + 1, after)
    if ranking is None:
        return render(request, "empty.html", older=after is not None)
    posts = ranking.posts.filter(page=0)
    page = render(
        request,
        "feed.html",
        kept=posts.filter("kept").to_dicts(),
        folded=posts.filter(~pl.col("kept")).to_dicts(),
        older=posts.filter(age=PAGE - 1)["id"].item() if ranking.posts.height > PAGE else None,
        newer=None if after is None else local("/", after=feed.page_before(after)),
        ranking=ranking,
        known=feed.knows_reader(),
        atom=local(FEED_PATH, key=request.app.state.access.feed_key),
        view=view,
    )
    return _allow_picture(page, view)


@router.get("/teach")
def teach(request: Request, feed: Feed, view: View) -> Response:
    ranking = feed.newest(NEWEST)
    if ranking is None:
        return render(request, "empty.html", older=False)
    posts = ranking.questions(QUESTIONS, feed.skipped).to_dicts()
    return _allow_picture(render(request, "teach.html", posts=posts, view=view), view)


@router.post("/skip")
def skip(feed: Feed, post: Annotated[list[str], Form()]) -> Response:
    feed.skipped |= set(post)
    return RedirectResponse("/teach", 303)


@router.post("/rate")
def rate(
    request: Request,
    feed: Feed,
    post: Annotated[str, Form()],
    rating: Annotated[Rating, Form()],
    was: Annotated[Rating | None, Form()] = None,
    path: Literal["/", "/teach"] = "/",
    after: After = None,
) -> Response:
    """`was` is the rating that the page showed, for Undo. Sending the same form twice changes nothing."""
    feed.rate(post, RELEVANT[rating])
    if request.headers.get("prefer") == "return=minimal":  # the script keeps the page as it is
        return Response(status_code=204)
    return RedirectResponse(local(path, after=after, **({"rated": post, "was": was} if was else {})), 303)


@router.post("/strictness")
def set_strictness(
    feed: Feed, strictness: Annotated[int, Form(ge=0, le=100)], after: After = None
) -> Response:
    feed.configure(strictness=strictness)
    return RedirectResponse(local("/", after=after), 303)


@router.get("/why")
def why(request: Request, feed: Feed, post: str) -> Response:
    ranking = feed.one(post)
    return render(
        request, "why.html", post=ranking.posts.row(0, named=True), ranking=ranking, why=explain(ranking)
    )


@router.get("/bias")
def bias(request: Request, feed: Feed) -> Response:
    ranking = feed.newest(AUDITED)
    if ranking is None or not ranking.posts["dated"].any():
        return render(request, "empty.html", older=False)
    # Balance is fitted to the newest posts, so those are the ones that show what it does.
    recent, report = ranking.posts.filter(pl.col("age") < NEWEST), audit_ranking(ranking, feed.seed)
    sources = recent.group_by("source").agg(pl.first("label"), posts=pl.len())
    return render(
        request,
        "bias.html",
        reader=ranking.reader,
        posts=recent.height,
        shares=kept_shares(recent),
        sources=sources.sort("posts", "source", descending=[True, False]).head(LABELLED).to_dicts(),
        report=report,
        address=request.app.state.reports.address(report, "/bias"),
    )


@router.post("/balance")
def set_balance(feed: Feed, balanced: Annotated[bool, Form()] = False) -> Response:
    feed.configure(balanced=balanced)
    return RedirectResponse("/bias", 303)


@router.post("/labels")
async def set_labels(request: Request, feed: Feed) -> Response:
    form = await request.form()
    pairs = zip(form.getlist("source"), form.getlist("label"), strict=False)
    await run_in_threadpool(feed.label, {str(source): str(label).strip() for source, label in pairs})
    return RedirectResponse("/bias", 303)


@router.get("/subscribe")
def subscribe(request: Request) -> Response:
    address = str(request.base_url).rstrip("/") + local(FEED_PATH, key=request.app.state.access.feed_key)
    return render(request, "subscribe.html", address=address, posts=ATOM_PAGES * PAGE)


@router.get(FEED_PATH)
def atom(request: Request, feed: Feed) -> Response:
    if request.headers.get("accept", "").startswith("text/html"):  # a person, and not a feed reader
        return subscribe(request)
    ranking = feed.newest(ATOM_PAGES * PAGE)
    posts = ranking.posts.filter("kept").sort("age") if ranking else pl.DataFrame()
    identity = f"{feed.store.resolve().as_uri()}#{feed.reader().name}"
    content = atom_feed(posts, identity=identity, home=str(request.base_url), address=str(request.url))
    return Response(content, media_type="application/atom+xml")


@router.get("/ratings.json")
def ratings(feed: Feed) -> Response:
    """The table that `relevance evaluate --ratings` takes."""
    table = feed.ratings().select(pl.lit(feed.reader().account).alias("reader"), "post", rating="relevant")
    attachment = {"Content-Disposition": 'attachment; filename="my-ratings.json"'}
    return Response(table.write_json(), media_type="application/json", headers=attachment)


def _allow_picture(page: Response, view: dict[str, object]) -> Response:
    if view["picture"]:
        page.headers["Content-Security-Policy"] = PICTURE_POLICY
    return page
