from contextlib import ExitStack, closing

import pytest

from cospeech import Engine
from cospeech.web import Access, Gateway
from service.harness import config, free_address
from web.visitors import ScriptedEngine, Visitor


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def engine():
    with Engine(config()) as engine:
        yield engine


@pytest.fixture
def scripted(stack):
    return stack.enter_context(closing(ScriptedEngine()))


@pytest.fixture
def serve(stack):
    """Starts a gateway on a free port. Without an engine, it looks where there is none."""

    def start(engine=None, origins=(), token="", **options):
        addresses = (engine.publish, engine.listen) if engine else (free_address(), free_address())
        access = Access(port=0, origins=origins, token=token)
        return stack.enter_context(Gateway(*addresses, access=access, **options))

    return start


@pytest.fixture
def visit(stack):
    def start(gateway, *arguments, **options):
        visitor = Visitor(gateway, *arguments, **options)
        stack.enter_context(visitor.socket)
        return visitor

    return start
