import json
import shutil
import tracemalloc
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from program import tilewatch
from tilewatch.dataset.images import read_image, write_image
from tilewatch.errors import DataError
from tilewatch.vision.inspector import Inspector
from tilewatch_training.datasets import evaluation_samples, training_samples
from tilewatch_training.evaluation.run import evaluate

MARKUP = "<img src=x onerror=alert(1)>[bold]"


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


@pytest.fixture(scope="module")
def inspector(small_model):
    with Inspector.load(small_model) as loaded:
        yield loaded


def test_the_command_agrees_with_the_inspector_and_writes_a_closed_page(
    small_set, small_model, inspector, tmp_path
):
    data = tmp_path / "set"
    shutil.copytree(small_set, data, ignore=shutil.ignore_patterns("train", "*.csv"))
    for folder in ("test", "ground_truth"):
        (data / folder / "scratch").rename(data / folder / MARKUP)
    shutil.copy(training_samples(small_set)[0].path, data / "test/good/learned.png")
    (data / "test/good/torn.png").write_bytes(next((data / "test/dent").iterdir()).read_bytes()[:999])

    outputs = ("--json", tmp_path / "figures.json", "--report", tmp_path / "report.html")
    output = tilewatch("evaluate", small_model, data, *outputs, status=1)
    assert MARKUP in output
    assert "torn.png is truncated" in output

    figures = json.loads((tmp_path / "figures.json").read_text())
    assert figures["left_out"] == [str(data / "test/good/learned.png")]
    results = {
        s: inspector.inspect_file(s.path) for s in evaluation_samples(data) if s.path.stem != "learned"
    }
    assert {f["source"]: f["score"] for f in figures["frames"]} == {
        r.source: r.score for r in results.values()
    }
    assert figures["recall"]["count"] == sum(
        s.defective and r.verdict == "reject" for s, r in results.items()
    )
    assert figures["false_rejects"]["count"] == sum(
        not s.defective and r.verdict != "ok" for s, r in results.items()
    )
    assert figures["undecided"]["unreadable"] == 1
    assert MARKUP in figures["recall_by_type"]

    elements = Elements((tmp_path / "report.html").read_text("utf-8")).found
    pictures = [attributes for tag, attributes in elements if tag == "img"]
    assert {"ROC curve", "Score histograms", "Loss curve", "Mean heatmap", "Reconstruction", "Close-up"} <= {
        picture["alt"] for picture in pictures
    }
    assert all(picture["src"].startswith("data:image/") for picture in pictures)
    assert not {"script", "link", "a"} & {tag for tag, _ in elements}


def test_pixel_figures_and_boxes_fall_when_the_masks_are_on_the_wrong_spot(small_set, inspector, tmp_path):
    samples = [s for s in evaluation_samples(small_set) if s.defect_type in (None, "scratch", "dent")]
    moved = []
    for number, sample in enumerate(samples):
        if sample.mask:
            write_image(tmp_path / f"{number}.png", read_image(sample.mask)[::-1, ::-1])
        moved.append(replace(sample, mask=sample.mask and tmp_path / f"{number}.png"))
    right, wrong = evaluate(inspector, samples), evaluate(inspector, moved)
    assert right.pixels.auroc > max(0.9, wrong.pixels.auroc)
    assert right.figures.located.share > 0.5 > wrong.figures.located.share


def test_other_frames_of_a_learned_part_are_left_out_too(small_set, inspector):
    learned, (sibling, other, *_) = training_samples(small_set)[0], evaluation_samples(small_set)
    evaluation = evaluate(inspector, [learned, replace(sibling, part=learned.part), other])
    assert [outcome.sample for outcome in evaluation.outcomes] == [other]
    assert "2 frames are left out" in evaluation.notes()[0]
    with pytest.raises(DataError, match="prove nothing"):
        evaluate(inspector, [learned])


def test_no_frame_or_heatmap_is_kept(small_set, inspector):
    masked = next(sample for sample in evaluation_samples(small_set) if sample.mask)

    def kept_bytes(frames):
        tracemalloc.start()
        evaluation = evaluate(inspector, [masked] * frames)
        kept, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert len(evaluation.outcomes) == frames
        return kept

    one_heatmap = inspector.inspect_file(masked.path).heatmap.nbytes
    assert kept_bytes(24) - kept_bytes(4) < 20 * one_heatmap / 2


def test_an_output_never_replaces_another_kind_of_file(small_set, small_model, tmp_path):
    precious = tmp_path / "manifest.csv"
    precious.write_text("labels")
    assert "not replaced" in tilewatch("evaluate", small_model, small_set, "--json", precious, status=2)
    assert precious.read_text() == "labels"
