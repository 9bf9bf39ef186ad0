"""One training on a rough, coloured tray that fills the frame, with a few bad pictures among the good."""

import cv2
import numpy as np
import pytest

from tilewatch import Inspector
from tilewatch.dataset.images import write_image
from tilewatch.records import Reason, Verdict
from tilewatch_training.pipeline import train_model
from tilewatch_training.recipe import Recipe
from tilewatch_training.samples import Sample

WIDTH, HEIGHT = 900, 660
NESTS = [(x, y) for y in (170, 490) for x in (160, 450, 740)]
MARK = (432, 152, 36, 36)


def noise(rng, sigma, deviation):
    field = cv2.GaussianBlur(rng.standard_normal((HEIGHT, WIDTH), np.float32), (0, 0), sigma)
    return field[..., None] * deviation / field.std()


def tray(seed, empty=(), ring=0):
    """Six cast plates on a copper board. `ring` is the contrast of a dent-like mark on one of them."""
    rng = np.random.default_rng(seed)
    picture = np.float32([170, 110, 70]) + noise(np.random.default_rng(0), 2, 8) + noise(rng, 1, 3)
    plates = np.zeros((HEIGHT, WIDTH), np.uint8)
    for number, (x, y) in enumerate(NESTS + rng.integers(-3, 4, (6, 2))):
        if number not in empty:
            plates[y - 110 : y + 110, x - 105 : x + 105] = 1
    picture[plates > 0] = (np.float32([70, 85, 100]) + noise(rng, 1.5, 14))[plates > 0]
    picture += cv2.circle(np.zeros((HEIGHT, WIDTH), np.float32), NESTS[1], 11, ring, 4)[..., None]
    return np.clip(picture * rng.uniform(0.96, 1.04), 0, 255).astype(np.uint8)


def blurred(picture):
    return cv2.GaussianBlur(picture, (0, 0), 3)


def dimmed(picture, level=0.55):
    return (picture * level).astype(np.uint8)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tray")

    def sample(name, picture, **labels):
        write_image(folder / f"{name}.bmp", picture)
        return Sample(folder / f"{name}.bmp", name, **labels)

    samples = [sample(str(seed), tray(seed)) for seed in range(1, 21)]
    samples += [sample("blurred", blurred(tray(30))), sample("dark", dimmed(tray(31)))]
    samples += [sample("gap", tray(32, empty=[4])), sample("passed", dimmed(tray(33)), relabelled=True)]
    samples += [sample(f"ring{n}", tray(n, ring=45), defective=True, boxes=(MARK,)) for n in range(40, 43)]
    result = train_model(samples, folder / "tray.tw", Recipe(steps=300, view="small"), folder)
    with Inspector.load(folder / "tray.tw") as inspector:
        yield result, inspector


def judged(trained, picture):
    result = trained[1].inspect(picture)
    return result.verdict, result.reason


def test_most_good_trays_pass_and_none_is_undecided(trained):
    """Twenty frames show the spot detector few of the ways in which a corner can fall."""
    verdicts = [judged(trained, tray(seed))[0] for seed in range(100, 120)]
    assert verdicts.count(Verdict.OK) >= 12
    assert Verdict.UNDECIDED not in verdicts


def test_the_bad_pictures_are_named_and_not_learned(trained):
    (warning,) = trained[0].warnings
    assert [line.split("/")[-1].split(".")[0] for line in sorted(warning.splitlines()[1:])] == [
        "blurred",
        "dark",
        "gap",
    ]
    assert judged(trained, tray(32, empty=[4])) == (Verdict.REJECT, Reason.DEFECT)


@pytest.mark.parametrize("empty", [[0], [1, 2, 3, 5], range(6)])
@pytest.mark.parametrize("level", [1, 0.9])
def test_missing_parts_are_rejected_and_not_blamed_on_the_light(trained, empty, level):
    assert judged(trained, dimmed(tray(100, empty), level)) == (Verdict.REJECT, Reason.DEFECT)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (blurred, Reason.FOCUS),
        (dimmed, Reason.EXPOSURE),
        (lambda picture: picture[..., ::-1], Reason.LIGHTING),
        (lambda picture: picture * np.uint8([1, 1, 0]), Reason.LIGHTING),
    ],
)
@pytest.mark.parametrize("empty", [(), [0]])
def test_a_change_of_the_whole_picture_is_undecided(trained, change, reason, empty):
    assert judged(trained, change(tray(100, empty))) == (Verdict.UNDECIDED, reason)


def test_taught_defects_and_their_like_are_rejected(trained):
    assert {judged(trained, tray(seed, ring=45))[0] for seed in (40, 41, 42, 100, 101, 102)} == {
        Verdict.REJECT
    }


def test_on_a_rough_part_the_tile_detectors_peaks_are_checked_again(trained):
    picture = tray(100)
    picture[485:495, 735:745] = 230
    inspector = trained[1]
    spots = inspector._examiner.examine(picture).subject.evidence["spot"]
    assert spots.raw[490 // 8, 740 // 8] == pytest.approx(spots.peak)
    assert spots.peak > inspector.spec.scales["spot"].threshold
