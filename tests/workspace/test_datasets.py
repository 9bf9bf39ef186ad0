import pytest

from tilewatch.dataset.manifest import Row, write_manifest
from tilewatch.errors import DataError
from tilewatch_training.datasets import evaluation_samples, training_samples
from tilewatch_training.samples import Condition


def lay_out(folder, names):
    for name in names.split("|"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def labels(samples):
    return {s.path.stem: (s.defect_type or "defective") if s.defective else "good" for s in samples}


@pytest.mark.parametrize(
    ("files", "learned", "evaluated"),
    [
        ("a.PNG|b.jpeg|Thumbs.db|._a.PNG", {"a": "good", "b": "good"}, {"a": "good", "b": "good"}),
        ("Ok/a.png|nG/b.png", {"a": "good"}, {"a": "good", "b": "defective"}),
        ("OK/monday/a.png|Not OK/Dent/b.png", {"a": "good"}, {"a": "good", "b": "dent"}),
        ("day 1/good/a.png|day 1/bent/b.png", {"a": "good"}, {"a": "good", "b": "bent"}),
        ("Train/a.png|TEST/OK/b.png|TEST/cut/c.png", {"a": "good"}, {"b": "good", "c": "cut"}),
        ("train/good/a.png|train/bent/b.png|test/good/c.png", {"a": "good", "b": "bent"}, {"c": "good"}),
        ("train/good/a.png|test/bent/b.png", {"a": "good"}, {"b": "bent"}),
    ],
)
def test_folder_layouts(tmp_path, files, learned, evaluated):
    folder = lay_out(tmp_path / "pièces usinées", files)
    assert labels(training_samples(folder)) == learned
    assert labels(evaluation_samples(folder)) == evaluated


@pytest.mark.parametrize(
    ("files", "given", "message"),
    [
        ("day1/a.png|day2/b.png", "", "Cannot tell"),
        ("a.png|NG/b.png", "", "Cannot tell"),
        ("a.png|misc/b.png", "", "Cannot tell"),
        ("train/good/a.png|train/good (2)/b.png", "", "Cannot tell"),
        ("train/good/a.png|train/unsure/b.png", "", "Cannot tell"),
        ("good/a.png|good/scratched ones/b.png", "", "named both"),
        ("NG/ok/a.png", "", "named both"),
        ("NG/a.png", "NG", "no good frames"),
        ("NG/monday/a.png", "NG/monday", "no good frames"),
        ("scratches/a.png", "scratches", "no good frames"),
        ("NG parts/a.png", "NG parts", "Cannot tell"),
        ("test/bent_lead/a.png", "test/bent_lead", "no good frames"),
        ("test/a.png", "test", "Cannot tell"),
        ("test/good/a.png", "", "no train/"),
        ("notes.txt", "", "holds no PNG"),
        ("a.png", "a.png", "not a folder"),
    ],
)
def test_nothing_doubtful_is_learned_as_good(tmp_path, files, given, message):
    with pytest.raises(DataError, match=message):
        training_samples(lay_out(tmp_path / "set", files) / given)


def test_defects_beside_good_frames_are_learned_on_request(tmp_path):
    folder = lay_out(tmp_path / "set", "OK/a.png|NG/b.png")
    assert labels(training_samples(folder, learn_defects=True)) == {"a": "good", "b": "defective"}


def test_masks_go_to_the_right_frames(tmp_path):
    lay_out(
        tmp_path,
        "train/good/0.png|train/cut/0.jpg|train/cut/1.jpg|train/cut/2.jpg|train/cut/2_mask.png|test/cut/0.jpg"
        "|ground_truth/cut/0_mask.png|ground_truth/cut/1_mask.png",
    )
    assert [s.mask for s in training_samples(tmp_path) if s.defective] == [
        None,
        tmp_path / "ground_truth/cut/1_mask.png",
        tmp_path / "train/cut/2_mask.png",
    ]
    assert [s.mask for s in evaluation_samples(tmp_path)] == [tmp_path / "ground_truth/cut/0_mask.png"]


def test_a_manifest_decides_what_is_learned(tmp_path, caplog):
    lay_out(tmp_path, "a.png|b.png|c.png|d.png|e.png|f.png|stray.png")
    rows = [
        Row("a.png", "P1", elevation=45, azimuth=90, level=1),
        Row("b.png", "p1", split="train"),
        Row("c.png", "P2", split="test"),
        Row("d.png", "P3", True, "Dent"),
        Row("e.png", "P4", True, "dent", split="test"),
        Row("f.png", "P5", True, boxes=((1, 2, 3, 4),), relabelled=True),
    ]
    write_manifest(tmp_path / "Manifest.CSV", rows)
    learned = training_samples(tmp_path)
    assert labels(learned) == {"a": "good", "b": "good", "f": "defective"}
    assert learned[0].condition == Condition(45, 90, 1)
    assert learned[0].part == learned[1].part
    assert (learned[2].boxes, learned[2].relabelled) == (((1, 2, 3, 4),), True)
    assert "stray.png" in caplog.text
    assert labels(training_samples(tmp_path, learn_defects=True)) == labels(learned) | {"d": "dent"}
    assert set(labels(evaluation_samples(tmp_path / "Manifest.CSV"))) == set("acdef")

    (tmp_path / "b.png").unlink()
    with pytest.raises(DataError, match=r"lists b\.png, which is not there"):
        training_samples(tmp_path)
