import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def measured():
    """The folder of public records. Tests that ask for it skip where it is missing."""
    folder = os.environ.get("BLOCKID_DATA")
    if not folder:
        pytest.skip("BLOCKID_DATA is not set; docs/case-studies.md says where the records are published")
    return Path(folder)
