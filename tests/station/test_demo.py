import re
import shutil

from program import tilewatch


def test_the_demo_reuses_its_model_and_shows_verdicts_beside_the_truth(small_model, tmp_path):
    """As a second run. The first differs by calling `train_model`, which made this model."""
    folder = tmp_path / "tilewatch-demo"
    folder.mkdir()
    (folder / ".tilewatch-demo").write_text("1024x768")
    shutil.copy(small_model, folder / "bracket.tw")
    said = tilewatch("demo", "--size", "1024x768", "--pace", "0", cwd=tmp_path)
    assert "Using tilewatch-demo/bracket.tw again" in said
    for line in (
        r"page is at http://127\.0\.0\.1",
        "good +OK",
        "scratch +REJECT",
        r"empty belt +UNDECIDED \(no_part\)",
    ):
        assert re.search(line, said), said
    assert len(list((folder / "heatmaps").iterdir())) == 23


def test_the_demo_keeps_out_of_a_folder_that_is_not_its_own(tmp_path):
    (tmp_path / "line").mkdir()
    tilewatch("demo", tmp_path, status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["line"]
