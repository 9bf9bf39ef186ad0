from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tilewatch.errors import ConfigError
from tilewatch.support.settings import load_settings
from tilewatch_training.recipe import Recipe

CLEAN = "seed: 3\naugmentation:\n  policy: texture\nweights: poids é\n"


def load(folder, content):
    (folder / "recipe.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(folder / "recipe.yaml", Recipe)


def test_the_example_gives_the_defaults():
    assert load_settings(Path(__file__).parents[2] / "configs/recipe.yaml", Recipe) == Recipe()


@pytest.mark.parametrize(
    "saved",
    [CLEAN.encode("utf-8-sig"), CLEAN.replace("\n", "\r\n"), f"---\n\n{CLEAN}\n\nignore:\n", CLEAN.strip()],
)
def test_a_file_as_editors_save_it_gives_the_same_recipe(tmp_path, saved):
    recipe = load(tmp_path, saved)
    assert recipe == load(tmp_path, CLEAN)
    assert (recipe.seed, recipe.augmentation.policy, recipe.weights) == (3, "texture", tmp_path / "poids é")


def test_choices_may_be_typed_in_any_case(tmp_path):
    typed = "loss: FCDD\nbackground: None\nenhance: [CLAHE]\naugmentation: {policy: Texture}"
    assert load(tmp_path, typed) == load(tmp_path, typed.lower()) != Recipe()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seed: 1\naugmentation:\n  polcy: object", "line 3.*nearest valid key is `policy`"),
        ("seed: 1\nsteps: 99\nseed: 2", "line 3.*repeated from line 1"),
        ("augmentation:\n\tpolicy: object", "line 2.*tabs"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        ("false_reject_rate: 5", "line 1.*false_reject_rate"),
        ("enhance: [clahe]\naugmentation: {enhance: [blur]}\nsmallest_defect_px: 9", "smudges"),
        ("enhance: [blur]", "would erase a defect of 3 px"),
        ("ignore: " + "[" * 5000, "levels deep"),
        ("ignore: &a [*a]", "aliases"),
        ("#" * 300_000, "over the limit"),
        ("just text", "key: value"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_recipe_gets_its_cause(tmp_path, content, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, content)


values = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(list(Recipe.model_fields)), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(values.map(yaml.safe_dump) | st.text("seed: -[]{}&*!|'\"\n\t#1", max_size=30))
def test_any_text_gives_a_recipe_or_an_error_that_names_the_file(tmp_path_factory, text):
    try:
        assert isinstance(load(tmp_path_factory.getbasetemp(), text), Recipe)
    except ConfigError as error:
        assert "recipe.yaml" in str(error)
