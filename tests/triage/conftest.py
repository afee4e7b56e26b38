import pytest


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The folder that holds a module's pipelines."""
    return tmp_path_factory.mktemp("pipelines")
