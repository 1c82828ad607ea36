"""Checkpoints under any path, their checksum, and the cause that a failure is given."""

import errno
import json
import os
import random
import shutil
import tempfile

import numpy as np
import pytest
from orbax.checkpoint import v1 as ocp

from data_pipeline.errors import InputError
from experiments.engine import checkpoints
from experiments.formats import FORMAT

ARRAYS = {"layer/kernel": np.random.default_rng(0).normal(size=(40, 30)).astype(np.float32), "step": np.int32(7)}
METADATA = {"history": [{"epoch": 1, "loss": 0.125}], "period_s": 8.0}
NAMES = [
    *("Energy [2026]", "a*b?", "50%25 #1 {x}", "logs:", "gs:", "a\\b", "maison é 家", "x.__lock"),
    *("model.orbax-checkpoint-tmp", os.fsdecode(b"caf\xe9")),
]


@pytest.fixture
def saved(tmp_path):
    checkpoints.save(tmp_path / "saved", ARRAYS, METADATA)
    return tmp_path / "saved"


def assert_loads_as_saved(path):
    arrays, metadata = checkpoints.load(path)
    np.testing.assert_equal(arrays, ARRAYS)
    assert metadata.items() >= METADATA.items()


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_any_name_serves_for_a_checkpoint_its_folder_and_the_temporary_folder(name, tmp_path, monkeypatch):
    folder = tmp_path / name
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    checkpoints.save(folder / name, ARRAYS, METADATA)
    assert_loads_as_saved(folder / name)
    assert list(folder.iterdir()) == [folder / name]


def test_a_checkpoint_that_orbax_left_unmerged_under_brackets_opens(tmp_path):
    path = tmp_path / "Energy [2026]" / "model"
    arrays = {name: np.asarray(array) for name, array in ARRAYS.items()}
    ocp.save(path, arrays, custom_metadata={"facts": json.dumps(METADATA)})
    assert_loads_as_saved(path)


def test_no_flipped_bit_loads_with_other_values(saved):
    """$NILM_FLIPS sets how many bits are flipped in each file."""
    rng, refusals = random.Random(0), 0
    for file in sorted(path for path in saved.rglob("*") if path.is_file() and path.stat().st_size):
        whole = file.read_bytes()
        for _ in range(int(os.environ.get("NILM_FLIPS", 20))):
            flipped = bytearray(whole)
            flipped[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
            file.write_bytes(flipped)
            try:
                assert_loads_as_saved(saved)
            except InputError as error:
                assert "is damaged" in str(error)
                refusals += 1
        file.write_bytes(whole)
    assert refusals > 100


@pytest.mark.parametrize(
    ("before", "after"),
    [(b"checksum", b"checksul"), (b'format\\": %d' % FORMAT, b'format\\": 2'), (b"0.125", b"0.124")],
)
def test_a_flip_cannot_make_a_checkpoint_pass_for_one_without_a_checksum(saved, before, after):
    file = saved / checkpoints.MARKER
    file.write_bytes(file.read_bytes().replace(before, after))
    with pytest.raises(InputError, match="do not match their checksum"):
        checkpoints.load(saved)


def test_other_arrays_are_refused_even_where_every_file_is_whole(saved, tmp_path):
    checkpoints.save(tmp_path / "other", ARRAYS | {"step": np.int32(6)}, METADATA)
    shutil.copy(saved / checkpoints.MARKER, tmp_path / "other")
    with pytest.raises(InputError, match="do not match their checksum"):
        checkpoints.load(tmp_path / "other")


@pytest.mark.parametrize("code", [errno.EACCES, errno.EROFS, errno.ENOSPC])
def test_a_failure_is_given_the_systems_reason_and_loses_nothing(saved, code, monkeypatch):
    def fail(source, target):
        raise OSError(code, os.strerror(code), str(source))

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", fail)
        with pytest.raises(InputError, match=f"could not be saved: {os.strerror(code)}"):
            checkpoints.save(saved, {"other": np.zeros(1)}, {})
        with pytest.raises(InputError, match=f"could not be read: {os.strerror(code)}"):
            checkpoints.load(saved)
    assert list(saved.parent.iterdir()) == [saved]
    assert_loads_as_saved(saved)


def test_a_missing_file_is_named_and_no_file_names_a_path(saved):
    contents = [path.read_bytes() for path in saved.rglob("*") if path.is_file()]
    assert not any(b"nilmjax-" in content or bytes(saved.parent) in content for content in contents)
    with pytest.raises(InputError, match="There is no checkpoint"):
        checkpoints.load(saved / "nowhere")
    shutil.rmtree(saved / "state" / "ocdbt.process_0")
    with pytest.raises(InputError, match="missing"):
        checkpoints.load(saved)
    (saved / checkpoints.MARKER).unlink()
    with pytest.raises(InputError, match="its file '_CHECKPOINT_METADATA' is missing"):
        checkpoints.load(saved)
