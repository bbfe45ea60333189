import pytest


@pytest.fixture(params=["compiled", "interpreted"])
def mode(request, monkeypatch):
    monkeypatch.setenv("NANOPROP_INTERPRET", "1" if request.param == "interpreted" else "0")
    return request.param
