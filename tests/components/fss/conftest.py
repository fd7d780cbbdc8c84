import pytest

from watchgym.components import fss


@pytest.fixture(scope="package")
def cluster():
    with fss.Cluster() as started:
        yield started
