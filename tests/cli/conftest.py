import pytest
from typer.testing import CliRunner

from nanoprop.cli import app


@pytest.fixture(scope="session")
def nanoprop():
    """Run a command in this process, and check its exit code."""

    def run(*arguments, code=0, stdin=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
