"""The reader: the feed, rating, the reasons for a post, and the Atom feed."""

from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from skewscope.relevance.explanation import explain
from skewscope.relevance.personal import NEWEST, PersonalFeed
from skewscope.relevance.ranking import PAGE
from skewscope.web.access import FEED_PATH, PICTURE_POLICY
from skewscope.web.atom import atom_feed
from skewscope.web.pages import local, render

QUESTIONS, ATOM_PAGES = 3, 10

Rating = Literal["yes", "no", "none"]
RELEVANT: dict[Rating, bool | None] = {"yes": True, "no": False, "none": None}

router = APIRouter()


async def _feed(request: Request) -> PersonalFeed:
    return request.app.state.feed


Feed = Annotated[PersonalFeed, Depends(_feed)]
After = Annotated[int | None, Query(ge=0, lt=2**63)]


@router.get("/")
def read(
    request: Request,
    feed: Feed,
    after: After = None,
    rated: str = "",
    was: Rating = "none",
    picture: str = "",
) -> Response:
    ranking = feed.newest(PAGE + 1, after)
    if ranking is None:
        return render("empty.html", tab="/", older=after is not None)
    posts = ranking.posts.filter(page=0)
    response = render(
        "feed.html",
        tab="/",
        kept=posts.filter("kept").to_dicts(),
        folded=posts.filter(~pl.col("kept")).to_dicts(),
        older=posts.filter(age=PAGE - 1)["id"].item() if ranking.posts.height > PAGE else None,
        reader=ranking.reader,
        known=feed.knows_reader(),
        atom=local(FEED_PATH, key=request.app.state.access.feed_key),
        view={"path": "/", "after": after, "rated": rated, "was": was, "picture": picture},
    )
    return _allow_picture(response, picture)


@router.get("/teach")
def teach(feed: Feed, rated: str = "", was: Rating = "none", picture: str = "") -> Response:
    ranking = feed.newest(NEWEST)
    if ranking is None:
        return render("empty.html", tab="/teach", older=False)
    view = {"path": "/teach", "after": None, "rated": rated, "was": was, "picture": picture}
    page = render("teach.html", tab="/teach", posts=ranking.questions(QUESTIONS).to_dicts(), view=view)
    return _allow_picture(page, picture)


@router.post("/rate")
def rate(
    feed: Feed,
    post: Annotated[str, Form()],
    rating: Annotated[Rating, Form()],
    path: Literal["/", "/teach"] = "/",
    after: After = None,
    undo: bool = False,
) -> Response:
    before = feed.rate(post, RELEVANT[rating])
    was = next(word for word, relevant in RELEVANT.items() if relevant is before)
    return RedirectResponse(local(path, after=after, **({} if undo else {"rated": post, "was": was})), 303)


@router.post("/strictness")
def set_strictness(
    feed: Feed, strictness: Annotated[int, Form(ge=0, le=100)], after: After = None
) -> Response:
    feed.configure(strictness=strictness)
    return RedirectResponse(local("/", after=after), 303)


@router.get("/why")
def why(feed: Feed, post: str) -> Response:
    ranking = feed.one(post)
    return render(
        "why.html", tab="/", post=ranking.posts.row(0, named=True), reasons=explain(ranking, feed.seed)
    )


@router.get(FEED_PATH)
def atom(request: Request, feed: Feed) -> Response:
    ranking = feed.newest(ATOM_PAGES * PAGE)
    posts = ranking.posts.filter("kept").sort("age") if ranking else pl.DataFrame()
    identity = f"{feed.store.resolve().as_uri()}#{feed.reader().name}"
    content = atom_feed(posts, identity=identity, home=str(request.base_url), address=str(request.url))
    return Response(content, media_type="application/atom+xml")


@router.get("/ratings.json")
def ratings(feed: Feed) -> Response:
    """The table that `relevance evaluate --ratings` takes."""
    table = feed.ratings().select(pl.lit(feed.reader().account).alias("reader"), "post", rating="relevant")
    return Response(
        table.write_json(), media_type="application/json", headers={"Content-Disposition": "attachment"}
    )


def _allow_picture(page: Response, picture: str) -> Response:
    if picture:
        page.headers["Content-Security-Policy"] = PICTURE_POLICY
    return page
