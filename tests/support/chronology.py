"""The chronology demo, built once with the real models. Tests get copies."""

import pandas as pd
import pytest

from tests.support.commands import cli
from tests.support.workspaces import copy_workspace


@pytest.fixture(scope="session")
def dated_demo(tmp_path_factory, prefect_api):
    root = tmp_path_factory.mktemp("dated") / "ws"
    cli("demo", root, "--recipe", "chronology")
    return root


@pytest.fixture
def dated(dated_demo, tmp_path):
    return copy_workspace(dated_demo, tmp_path / "dated wörkspace")


@pytest.fixture(scope="session")
def dated_release(dated_demo):
    return dated_demo / "releases/1.0.0"


def edit_metadata(workspace, change):
    """`change` takes the rows, by file name, and returns them."""
    path = workspace / "sample/pictures/metadata.csv"
    change(pd.read_csv(path, dtype=str, index_col="file_name")).to_csv(path)


def rows_of(release, config, split="test"):
    return pd.concat(map(pd.read_parquet, sorted(release.glob(f"data/{config}/{split}-*"))))


def images_of(release):
    return pd.read_parquet(release / "images.parquet").set_index("image_id")
