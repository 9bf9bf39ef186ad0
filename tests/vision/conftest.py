import pytest

from tilewatch import Inspector
from tilewatch_training.simulator import Light, Scene, render


@pytest.fixture(scope="module")
def inspector(small_model):
    with Inspector.load(small_model) as loaded:
        yield loaded


@pytest.fixture(scope="session")
def picture():
    """Renders a part of the small model's kind that it has not seen."""

    def draw(seed=7, light=None, defocus_px=0, **scene):
        return render(Scene(seed=seed, size=(1024, 768), **scene), light or Light(), defocus_px=defocus_px)

    return draw
