import pytest

from tests.integration.processes import free_port, listening


@pytest.fixture(scope="session")
def redis_port(tmp_path_factory):
    port = free_port()
    command = "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""
    with listening(port, *command, cwd=tmp_path_factory.mktemp("redis")):
        yield port
