import polars as pl
import pytest

from skewscope.feed_data.secrets import clean_links


def cleaned(text, viewers=()):
    return pl.select(clean_links(pl.lit(text), viewers)).item()


@pytest.mark.parametrize(
    ("link", "left"),
    [
        ("a.example/1?utm_source=feed&access_token=S&uid=annarossi", "a.example/1"),
        ("a.example/watch?token=S&v=7&fbclid=S&t=3", "a.example/watch?v=7&t=3"),
        ("a.example/?X-Amz-Signature=S&X-Amz-Credential=S#top", "a.example/#top"),
        ("a.example/#access_token=S", "a.example/"),
        ("a.example/1;jsessionid=S", "a.example/1"),
        ("a.example/?id=1&amp;sig=S&amp;p=2", "a.example/?id=1&amp;p=2"),
        ("a.example/?to=ann%40mail.example&id=2", "a.example/?id=2"),
        ("a.example/?t=eyJhbGc.eyJzdWI.c2ln", "a.example/"),
        ("a.example/?key=AIzaSyA1234567890123456789", "a.example/"),
        ("a.example/?who=Bruno%20Verdi&id=3", "a.example/?id=3"),
        ("a.example/p/1?__cft__[0]=S&__tn__=R", "a.example/p/1"),
        ("ann:hunter2@a.example/1", "a.example/1"),
        ("a.example/?u=b.example%2F%3Fid%3D1%26token%3DS", "a.example/?u=b.example%2F%3Fid%3D1"),
    ],
)
def test_the_private_parts_of_a_link_go_wherever_it_stands(link, left):
    viewers = ["AnnaRossi", "Bruno Verdi", "7"]
    assert cleaned(f"https://{link}", viewers) == f"https://{left}"
    assert cleaned(f"See https://{link} and https://{link} now", viewers) == (
        f"See https://{left} and https://{left} now"
    )


@pytest.mark.parametrize(
    "text",
    [
        "https://a.example/?pid=1&sid=2&ref=3&session=2024&uid=7",
        "https://www.facebook.com/permalink.php?story_fbid=1&id=2",
        "https://social.example:8080/@ann/1",
        "Really? Q&A; #1 = best",
    ],
)
def test_what_tells_pages_apart_stays(text):
    assert cleaned(text, ["7"]) == text


def test_no_release_of_detrack_may_add_a_name_that_sites_use_for_their_pages():
    names = "id p v q s n t page post article story item video pid cid uid tid nid aid sid list query search"
    links = [f"https://a.example/?{name}=1" for name in names.split()]
    assert [cleaned(link) for link in links] == links
