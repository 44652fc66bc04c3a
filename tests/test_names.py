"""The tokens that name frames."""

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
