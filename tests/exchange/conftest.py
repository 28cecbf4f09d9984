import pytest

from ..support import TSC
from .team import Person, make_remote


@pytest.fixture
def join(tmp_path):
    """Makes a person with a new clone and an empty root."""
    make_remote(tmp_path)
    return lambda name, **settings: Person(tmp_path, name, **settings)


@pytest.fixture
def ana(join):
    """She has shared the lesson `TSC`."""
    person = join("ana")
    person.learn(*TSC)
    person.publish()
    return person


@pytest.fixture
def ben(join, ana):
    """He has received Ana's lesson."""
    person = join("ben")
    person.sync()
    return person
