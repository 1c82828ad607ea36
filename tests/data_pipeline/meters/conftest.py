import pytest

from data_pipeline.meters.options import Reading
from data_pipeline.meters.readings import read_meter


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Saves a text as meter.csv, and reads it with these flags."""
    path = tmp_path_factory.mktemp("meter") / "meter.csv"

    def read(text, appliances=False, **flags):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_meter(path, Reading(**flags), 60, appliances)

    return read
