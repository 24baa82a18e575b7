import pytest

from released.archive import unpacked


@pytest.fixture
def released(tmp_path):
    """What release 0.1.0 made with the starter recipe: data, teacher, student and bundle."""
    return unpacked(tmp_path / "released") / "starter"


@pytest.fixture
def job(released):
    """The arguments that made those runs, apart from the steps."""
    return [released / "data", "--config", released / "recipe.toml", "--precision", "fp32"]


@pytest.fixture(scope="session")
def takes(tmp_path_factory, model, voice):
    from training.tiny import write_takes

    return write_takes(tmp_path_factory.mktemp("takes"), model, voice, count=2)
