"""A shipped workload whose work is not really done must fail, or its time would be compared."""

import shutil

import pytest

from tests.conftest import ROOT

SHIPPED = ROOT / "analysis/kerntax/suites/shipped"


@pytest.fixture
def spoiled(root, kerntax, tmp_path):
    """Run a workload from a copy of its suite with one text replaced; return the complaint."""

    def run(name, workload, text, replacement):
        shutil.copytree(SHIPPED / "scripts", tmp_path / "scripts")
        original = (SHIPPED / f"{name}.toml").read_text()
        assert text in original
        (tmp_path / "suite.toml").write_text(original.replace(text, replacement))
        options = "--quick", "--runs", 1, "--passes", "bare", "-o", tmp_path / "out"
        result = kerntax("suite", tmp_path / "suite.toml", "--only", workload, *options, status=1)
        return " ".join(result.stderr.split())

    return run


def test_a_missing_page(spoiled):
    complaint = spoiled("server", "nginx *=kept *", ">index.html", ">other.html")
    assert "not all of the 1000 requests succeeded" in complaint


@pytest.mark.parametrize(
    ("operation", "before", "reply"),
    [
        ("add", "{requests} add", "NOT_STOR"),
        ("append", "0", "NOT_STOR"),
        ("delete", "0", "NOT_FOUND"),
        ("get", "0", "END"),
    ],
)
def test_a_request_that_memcached_turns_down(spoiled, operation, before, reply):
    complaint = spoiled("server", f"memcached operation={operation}", "{requests} fill", before)
    assert f"unexpected reply to {operation}" in complaint
    assert reply in complaint


def test_reads_that_never_reach_a_disk(spoiled):
    hole = 'setup = "truncate -s 64M data # '
    complaint = spoiled("disk", "sequential direction=read", 'setup = "', hole)
    assert "KiB of 131072 reached a disk" in complaint


def test_a_link_in_place_of_the_scratch_file(spoiled):
    link = 'setup = "touch elsewhere && ln -s elsewhere data # '
    complaint = spoiled("disk", "sequential direction=write", 'setup = "', link)
    assert "data must be a regular file" in complaint


def test_an_algorithm_that_openssl_does_not_know(spoiled):
    assert "counted nothing" in spoiled("crypto", "sign", "rsa2048", "rot13")


def test_a_video_that_is_cut_short(spoiled):
    assert "encoded 3 frames" in spoiled("desktop", "x264", "video {frames}", "video 3")


def test_fewer_threads_than_the_sweep_says(spoiled):
    limit = 'OMP_THREAD_LIMIT = "2", OPENBLAS'
    complaint = spoiled("ml", "xgboost-hist threads=32", "OPENBLAS", limit)
    assert "XGBoost ran 2 threads, not 32" in complaint
