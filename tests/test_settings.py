"""`isa.toml`: its defaults, its limits, and names in any script."""

import math
import re
import tomllib
import unicodedata
from pathlib import Path

import pytest

from isa_core import IsaError, Session
from isa_core.api.aquarium import CLASSES, make_aquarium
from isa_core.detection.class_names import counterparts
from isa_core.settings import Settings, make_settings, read_settings, write_settings
from isa_core.store.classes import check_names
from isa_core.training.card import read_card
from tests.support.helpers import answer_truthfully, folder_of, set_setting

UNUSUAL = {
    "budget": "15%",
    "target": 0.9,
    "strategy": "two-stage",
    "order": "sorted",
    "batch_size": "7",
    "train_on": "newest",
    "tracker": "sam2",
    "tracker_model": "a/tracker",
    "editor": "cvat",
    "annotators": ["ann", "bo"],
    "model": "a/detector",
    "max_side": 640,
    "cache_limit": "1 GB",
    "cluster": "local",
    "device": "cpu",
    "seed": 3,
    "auto_submit": 9,
    "scan_interval": 5,
    "assistant": {"score_threshold": 0.7, "min_tubelet_frames": 2, "tracker_iou": 0.1},
    "training": {"steps": 11, "batch": 2, "learning_rate": 0.1, "self_training_iterations": 1},
}


def flat(settings):
    values = settings.model_dump(mode="json")
    return values.pop("assistant") | values.pop("training") | values


def documented_defaults():
    manual = (Path(__file__).parents[1] / "docs" / "commands.md").read_text()
    rows = re.findall(r"(?m)^\| `(?:\w+\.)?(\w+)` \| `([^`]+)`", manual.partition("## Settings")[2])
    names = flat(Settings())
    return {name: tomllib.loads(f"v = {value}")["v"] for name, value in rows if name in names}


@pytest.mark.parametrize(
    "options", [{}, {"budget": 9}, {"order": "sorted"}, UNUSUAL | {"tiles": 2}, {"train": "full"}]
)
def test_a_deleted_line_gives_its_documented_default_and_changes_nothing_else(options, tmp_path):
    write_settings(path := tmp_path / "isa.toml", settings := make_settings(options))
    text, defaults = path.read_text(), documented_defaults()
    assert read_settings(path, {}) == settings and defaults.keys() == flat(settings).keys()
    for name, default in defaults.items():
        path.write_text(re.sub(rf"(?m)^{name} = .*\n", "", text))
        assert flat(read_settings(path, {})) == flat(settings) | {name: default}


def test_options_imply_others_and_the_file_keeps_what_they_implied(tmp_path):
    write_settings(path := tmp_path / "isa.toml", make_settings({"order": " Original"}))
    settings = read_settings(path, {})
    assert (settings.strategy, settings.order, settings.target) == ("iterative", "original", 0)


@pytest.mark.parametrize("target", ["0.00001", "99.99999999%", 1 / 3])
def test_any_target_that_is_accepted_can_be_read_back(target, tmp_path):
    write_settings(path := tmp_path / "isa.toml", settings := make_settings({"target": target}))
    assert read_settings(path, {}) == settings


NUMBERS = [name for name, value in flat(Settings()).items() if isinstance(value, int | float)]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, value) for name in NUMBERS for value in ("nan", "inf", "-1", "true")),
        *(("score_threshold", end) for end in (0, 1)),
        ("steps", 10**400),
        ("cluster", '"head:65536"'),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_value_out_of_range_is_refused_by_name(name, value, tmp_path):
    write_settings(path := tmp_path / "isa.toml", Settings())
    path.write_text(re.sub(rf"(?m)^{name} = .*$", f"{name} = {value}", path.read_text()))
    with pytest.raises(IsaError, match=rf"isa\.toml: `(\w+\.)?{name}` is wrong"):
        read_settings(path, {})


LOWEST = {
    "score_threshold": 1e-6,
    "min_tubelet_frames": 1,
    "tracker_iou": 0,
    "self_training_iterations": 0,
    "target": 1e-300,
    "batch_size": "0.000000001%",
    "cache_limit": "0 KB",
    "scan_interval": 1e-300,
}
HIGHEST = {
    "score_threshold": math.nextafter(1, 0),
    "min_tubelet_frames": 10**30,
    "tracker_iou": 1,
    "self_training_iterations": 10**30,
    "target": math.nextafter(1, 0),
    "budget": 999_999_999,
    "batch_size": 999_999_999,
    "cache_limit": "999999999 TiB",
    "seed": 2**32 - 1,
    "auto_submit": 1e308,
    "tiles": 8,
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("values", [LOWEST, HIGHEST, {"score_threshold": 0.9999}])
def test_a_round_works_at_the_ends_of_the_ranges(values, tmp_path, quick):
    make_aquarium(tmp_path / "a.mp4", tmp_path / "truth.json", 10)
    settings = quick | {"max_side": 64}
    session = Session.create(tmp_path / "s", tmp_path / "a.mp4", [*CLASSES, "car"], **settings)
    for name, value in values.items():
        set_setting(session, name, value)
    session.step()
    answer_truthfully(session, tmp_path)
    assert session.step().round == 2
    session.export(tmp_path / "model", "model")
    assert read_card(tmp_path / "model").thresholds[-1] == values["score_threshold"]


JOSE = unicodedata.normalize("NFD", "José")
NAMES = ["आशा", "น้ำ", JOSE, "தமிழ்", "نیک\u200cبخت", "D\u2019Arcy", "ジョン・スミス", "a.b@c.org"]


def test_annotators_of_any_script_get_a_folder_each(footage, quick, tmp_path):
    composed = [*NAMES[:2], "Jos\u00e9", *NAMES[3:]]
    assert list(make_settings({"annotators": ",".join(NAMES)}).annotators) == composed
    settings = quick | {"annotators": NAMES[:3]}
    session = Session.create(tmp_path / "s", footage / "tank.mp4", CLASSES, **settings)
    session.step()
    assert all((folder_of(session) / name / "request.json").exists() for name in composed[:3])


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([JOSE, "JOS\u00c9"], "named twice"),
        (["Straße", "STRASSE"], "named twice"),
        (["\u0390", "\u03aa\u0301"], "named twice"),
        (["نیک\u200cبخت", "نیکبخت"], "named twice"),
        (["DONE"], "a file in each round"),
        *(([name], "cannot be") for name in ("../a", "a/b", "a.", "\u0301a", "a\u202eb", "a" * 61)),
    ],
)
def test_annotators_who_cannot_have_a_folder_of_their_own_are_refused(names, cause):
    with pytest.raises(IsaError, match=cause):
        make_settings({"annotators": names})


def test_classes_of_any_script_are_told_apart_by_their_marks():
    assert check_names(NAMES) == NAMES
    assert counterparts(["ป้า", "कर", "A-"], ["ป่า", "कार", "A+"]) == [[], [], []]
    assert counterparts([JOSE, "cell_phone"], ["cell phone", "JOS\u00c9"]) == [[1], [0]]
    with pytest.raises(IsaError, match="not Unicode text"):
        check_names([b"caf\xe9".decode(errors="surrogateescape")])
