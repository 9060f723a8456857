import pytest

from tests.text.tiny_texts import ARCHITECTURES, load, reviews, save_model


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    return {name: save_model(name, tmp_path_factory.mktemp(name)) for name in ARCHITECTURES}


@pytest.fixture(params=ARCHITECTURES)
def folder(request, folders):
    return folders[request.param]


@pytest.fixture(scope="session")
def texts():
    return load()


@pytest.fixture(scope="session")
def many():
    """Enough rows to learn a backdoor in one epoch."""
    return load(reviews(1600))
