import hashlib
import pickle
import socket
import threading
import zipfile
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import py7zr
import pytest

from data_pipeline import archives
from data_pipeline.downloading import CHUNK_BYTES, download
from data_pipeline.errors import InputError
from data_pipeline.sources import channels, find_houses, layouts, nilmtk


@contextmanager
def serving(handler, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder, and its address on loopback."""
    (folder := tmp_path / "served").mkdir()
    with serving(partial(SimpleHTTPRequestHandler, directory=folder), monkeypatch) as address:
        yield folder, address


def expect(monkeypatch, dataset, path):
    """Makes this file the data set's true archive."""
    checksum = {"refit": hashlib.sha256, "ukdale": hashlib.md5}[dataset](path.read_bytes()).hexdigest()
    monkeypatch.setitem(archives.ARCHIVES, dataset, replace(archives.ARCHIVES[dataset], checksum=checksum))


def test_refit_is_checked_and_unpacked(served, nilm, tmp_path, monkeypatch):
    (folder, address), out = served, tmp_path / "REFIT"
    with py7zr.SevenZipFile(folder / "a.7z", "w") as packed:
        packed.writeall(layouts.write(tmp_path / "made", "refit", [2, 3], days=0.01), "release")
    code, _, err = nilm(f"download refit --url {address}/a.7z --out {out}")
    assert code == 1 and "SHA-256" in err and not out.exists()
    expect(monkeypatch, "refit", folder / "a.7z")
    assert nilm(f"download refit --url {address}/a.7z --out {out}")[0] == 0
    assert [house.name for house in find_houses([out])] == ["refit/2", "refit/3"]
    assert "not a new or empty folder" in nilm(f"download refit --url {address}/a.7z --out {out}")[2]


def test_only_the_data_sets_files_are_unpacked_and_only_inside_the_folder(served, nilm, tmp_path, monkeypatch):
    (folder, address), out = served, tmp_path / "deep" / "UKDALE"
    with zipfile.ZipFile(folder / "a.zip", "w") as packed:
        for name in ("ukdale/house_1/labels.dat", "../house_2/labels.dat", "house_1/../../x.dat", "run.sh"):
            packed.writestr(name, "1 aggregate")
    (folder / "cut.zip").write_bytes((folder / "a.zip").read_bytes()[:100])
    expect(monkeypatch, "ukdale", folder / "a.zip")
    for name, message in [("cut.zip", "has the MD5"), ("none.zip", "404")]:
        assert message in nilm(f"download ukdale --url {address}/{name} --out {out}")[2]
    assert nilm(f"download ukdale --url {address}/a.zip --out {out}")[0] == 0
    assert [path for path in out.parent.rglob("*") if path.is_file()] == [out / "house_1" / "labels.dat"]


@pytest.mark.parametrize(
    ("takes_ranges", "chunks_sent", "expected_starts"),
    [(True, [2, 1.5, 0, 99], [0, 2, 3, 3]), (False, [2, 1, 99], [0, 0, 0])],
)
def test_a_broken_download_resumes(nilm, tmp_path, monkeypatch, takes_ranges, chunks_sent, expected_starts):
    mains = "".join(f"{second}.5 2 3 240\n" for second in range(20_000))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as packed:
        packed.writestr("house_1/mains.dat", mains)
    expect(monkeypatch, "ukdale", tmp_path / "a.zip")
    content, starts, out = (tmp_path / "a.zip").read_bytes(), [], tmp_path / "deep" / "UKDALE"

    class Breaking(BaseHTTPRequestHandler):
        """Hangs up once it has sent the next of `chunks_sent`."""

        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if takes_ranges else 0
            limit = int(chunks_sent[len(starts)] * CHUNK_BYTES)
            starts.append(start / CHUNK_BYTES)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", len(content) - start)
            self.end_headers()
            self.wfile.write(content[start : start + limit])

    with serving(Breaking, monkeypatch) as address:
        code, _, err = nilm(f"download ukdale --url {address} --out {out}")
        assert code == 1 and "closed early" in err and "resumes" in err and not out.exists()
        assert nilm(f"download ukdale --url {address} --out {out}")[0] == 0
    assert starts == expected_starts and list(out.parent.iterdir()) == [out]
    assert (out / "house_1" / "mains.dat").read_text() == mains


def test_a_download_resumes_through_a_redirect_and_reports_the_bytes_that_are_left(tmp_path, monkeypatch):
    content, amounts = bytes(range(256)) * 1000, []
    (tmp_path / "archive").write_bytes(content[:1000])

    class Moved(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers["Range"][6:-1])
            body = content[start:] if self.path == "/new" else b"moved"
            self.send_response(206 if self.path == "/new" else 302)
            self.send_header("Location", "/new")
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    @contextmanager
    def progress(description, total):
        yield amounts.append
        assert sum(amounts) == total == 255_000

    with serving(Moved, monkeypatch) as address:
        download(f"{address}/old", tmp_path / "archive", progress)
    assert (tmp_path / "archive").read_bytes() == content and len(amounts) == 4


def test_a_failed_download_names_its_cause(nilm, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{not_listening.getsockname()[1]}"
        command = f"download ukdale --url http://{address}/a.zip --out {tmp_path / 'UKDALE'}"
        assert "refused. Try again" in nilm(command)[2]
        assert "must begin with http" in nilm(command.replace("http://", ""))[2]
        monkeypatch.setattr(archives, "find_spec", lambda package: None)
        assert "nilmjax[download]" in nilm(command)[2]
    assert not list(tmp_path.iterdir())


def test_a_whole_archive_is_not_fetched_again_after_a_full_disk(nilm, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as packed:
        packed.writestr("house_1/labels.dat", "1 aggregate")
    expect(monkeypatch, "ukdale", tmp_path / "a.zip")

    class Once(SimpleHTTPRequestHandler):
        def do_GET(self):
            return self.send_error(416) if "Range" in self.headers else super().do_GET()

    with serving(partial(Once, directory=tmp_path), monkeypatch) as address:
        command = f"download ukdale --url {address}/a.zip --out {tmp_path / 'UKDALE'}"
        with monkeypatch.context() as patch:
            patch.setattr(archives.shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
            assert "does not have free" in nilm(command)[2]
        (tmp_path / "a.zip").unlink()
        assert nilm(command)[0] == 0


class Trap:
    def __reduce__(self):
        return pytest.fail, ("The metadata were unpickled.",)


def write_hdf5(path, name, building, meters, index_kind="datetime64", per_ms=1_000_000, **compression):
    with h5py.File(path, "w") as file:
        file.attrs["metadata"] = np.bytes_(pickle.dumps({"name": name, "more": Trap()}, 0))
        for number, (time_ms, watts) in meters.items():
            rows = np.zeros(len(watts), [("index", "i8"), ("values_block_0", "f4", (2,))])
            rows["index"], rows["values_block_0"][:, 1] = time_ms * per_ms, watts
            table = file.create_dataset(f"building{building}/elec/meter{number}/table", data=rows, **compression)
            table.attrs["index_kind"] = np.bytes_(index_kind)
            table.attrs["values_block_0_kind"] = np.bytes_(
                pickle.dumps([("power", "reactive"), ("power", "active")], 0)
            )
    return path


def assert_same_house(a, b):
    (a,), (b,) = ([house.read(house, None) for house in find_houses([path])] for path in (a, b))
    assert (a.house, a.appliances) == (b.house, b.appliances) and np.array_equal(a.time_ms, b.time_ms)
    assert np.array_equal(np.c_[a.aggregate_w, a.appliance_w], np.c_[b.aggregate_w, b.appliance_w], equal_nan=True)


def test_nilmtks_refit_is_renumbered_and_never_unpickled(tmp_path):
    folder = layouts.write(tmp_path / "csv", "refit", [20], days=0.1)
    frame = pd.read_csv(folder / "CLEAN_House20.csv")
    meters = {n: (frame["Unix"].to_numpy() * 1000, frame.iloc[:, n + 1]) for n in range(1, 11)}
    assert_same_house(write_hdf5(tmp_path / "a.h5", "REFIT", 19, meters, **hdf5plugin.Blosc()), folder)


@pytest.mark.parametrize(("name", "layout"), [("UK-DALE", "ukdale"), ("REDD", "redd")])
def test_nilmtks_channels_equal_the_original_files(tmp_path, name, layout):
    folder = layouts.write(tmp_path / "dat", layout, [1], days=0.05)
    meters = {int(file.stem[8:]): channels.read_channel(file) for file in folder.glob("house_1/channel_*")}
    assert_same_house(write_hdf5(tmp_path / "a.h5", name, 1, meters, compression="gzip"), folder)


@pytest.mark.parametrize(
    ("index_kind", "per_ms"),
    [("datetime64[ns]", 10**6), ("datetime64[us]", 1000), ("datetime64[us, UTC]", 1000), ("datetime64[ms]", 1)],
)
def test_nilmtks_times_are_read_in_the_unit_that_pandas_stated(tmp_path, index_kind, per_ms):
    time_ms = 1_420_070_400_000 + np.arange(3) * 6000
    meters = dict.fromkeys([1, 2], (time_ms, [100, 200, 300]))
    (house,) = find_houses([write_hdf5(tmp_path / "a.h5", "UK-DALE", 3, meters, index_kind, per_ms)])
    assert house.read(house, None).time_ms.tolist() == time_ms.tolist()


def test_nilmtks_ukdale_has_active_power_in_a_meter_of_its_own(tmp_path):
    meters = {number: (np.array([0]), [10 * number]) for number in range(1, 21)}
    path = write_hdf5(tmp_path / "a.h5", "UK-DALE", 2, meters)
    for choice, expected_w in [("active", 200), ("channel-1", 10)]:
        (house,) = find_houses([path], ukdale_mains=choice)
        assert house.read(house, None).aggregate_w.tolist() == [expected_w]


def test_a_file_that_nilmtk_itself_wrote(real_data):
    path = real_data / "raw" / "nilmtk" / "random.h5"
    with h5py.File(path) as file:
        time_ms, watts = nilmtk._meter(file, 1, 1)
    assert (time_ms[:2].tolist(), watts[:2].tolist()) == ([1325376000000, 1325376001000], [489, 997])
    with pytest.raises(InputError, match="is not REFIT, UK-DALE or REDD"):
        find_houses([path])
