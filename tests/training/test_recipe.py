import pytest

from cospeech.errors import UserError
from cospeech_training.recipe import load_recipe


def test_a_file_overrides_only_what_it_names(tmp_path):
    (tmp_path / "my.toml").write_text("\ufeff[train]\nema = 1\nclips = [[3, 2, 1]]", "utf-8")
    recipe, plain = load_recipe("starter", tmp_path / "my.toml"), load_recipe("starter")
    assert (recipe.train.ema, recipe.train.clips) == (1, [(3, 2, 1)])
    assert (recipe.model, recipe.distill) == (plain.model, plain.distill)
    assert recipe.train.steps == plain.train.steps


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[train]\nlearning_rat = 1", "did you mean 'learning_rate'"),
        ("[distil]\nsteps = 1", "did you mean 'distill'"),
        ("train = 1", "train cannot be 1; give a table"),
        ("[train]\nsteps = 1.5", "give a whole number"),
        ("[train]\nema = 2", "the nearest valid value is 1"),
        ("[train]\noptimiser = 'adam'", "did you mean 'adamw'"),
        ("[train]\nclips = [[3, 2]]", "clips cannot be .* length 3"),
        ("[train]\nclips = []", "clips cannot be"),
        ("[distill]\nsampler_steps = [1000]", "sampler_steps cannot be .* <= 999"),
        ("[model]\nheads = 0", "the nearest valid value is 1"),
        ("[model]\nlayout = 'seed'", "layout cannot be 'seed'; did you mean"),
        ("[model", "not TOML"),
    ],
)
def test_a_mistake_names_itself_and_its_file(tmp_path, text, message):
    (tmp_path / "my.toml").write_text(text)
    with pytest.raises(UserError, match=rf"my\.toml.*{message}"):
        load_recipe("starter", tmp_path / "my.toml")
