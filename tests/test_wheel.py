import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_both_packages_with_their_pages_and_the_examples(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    places = {
        "edge": "",
        "training": "",
        "configs": "tilewatch/examples/configs/",
        "systemd": "tilewatch/examples/systemd/",
    }
    expected = {
        prefix + str(path.relative_to(ROOT / folder))
        for folder, prefix in places.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name} == expected
