"""The tokens that name frames."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exchange.names import clip_slug, find_token, frame_token


@given(st.lists(st.text(max_size=8), min_size=1, max_size=5), st.integers(0, 10**7))
def test_every_clip_name_gives_tokens_that_are_found_again(stems, index):
    slugs = []
    for stem in [*stems, "cam", "left_cam", "CAM", "cam_f000001"]:
        slugs.append(clip_slug(stem, slugs))
    tokens = {frame_token(slug, index) for slug in slugs}
    assert len(tokens) == len(slugs)
    for token in tokens:
        for name in (f"{token}.jpg", f"C:\\x\\0b1e77aa__{token.upper()}.png", f"a/{token} (1).jpg"):
            assert find_token(name, tokens) == token


def test_a_token_is_not_found_inside_another_name():
    assert find_token("webcam_f000001.jpg", {"cam_f000001"}) is None
    assert find_token("cam_f0000012.jpg", {"cam_f000001"}) is None


@pytest.mark.parametrize(
    "prefix", ["north_", "north-", "north ", "cafe-", "a001-", "20240131-", "2-"]
)
def test_another_clips_name_is_no_prefix(prefix):
    assert find_token(f"{prefix}gate_f000000.jpg", {"gate_f000000"}) is None
    assert find_token("gate_f000000_f000001.jpg", {"gate_f000000"}) is None


@pytest.mark.parametrize(
    "prefix",
    [
        *("0b1e77aa-", "31415926-", "0b1e77aa__round-001%5C", "confirmed-", "Copy of "),
        "123e4567-e89b-12d3-a456-426614174000-",
    ],
)
def test_the_prefixes_that_editors_add(prefix):
    assert find_token(f"{prefix}gate_f000000.txt", {"gate_f000000"}) == "gate_f000000"


def test_names_in_any_script_have_slugs_of_their_own_in_every_session():
    names = [
        "東口",
        "西口",
        "東口 1",
        "西口 1",
        "вход",
        "café",
        "cafe",
        "clip",
        "#",
        "a" * 61,
        "a" * 62,
    ]
    slugs = [clip_slug(name, ()) for name in names]
    assert len(set(slugs)) == len(names) and all(slug.isascii() for slug in slugs)
    assert clip_slug(unicodedata.normalize("NFD", "Café"), ()) == slugs[5]
    assert clip_slug("Cam 1", ()) == "cam-1"
