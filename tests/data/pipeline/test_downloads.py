import hashlib
import json
import re

import pytest
from helpers import Built, write_files, zipped

import galaxy_data
from galaxy_data import GalaxyError
from galaxy_data.common.paths import CORPORA_DIRECTORY
from galaxy_data.config.catalog import load_catalog

WOZ_URL_PATH = "/woz/all.zip"


def test_default_commands_download_build_and_train_from_an_empty_cache(samples_online, cli):
    result = cli("build-unida")
    assert re.search(r"frames +1 +Own non-commercial.*Downloading about 13 MB", result.stdout, re.DOTALL)
    assert "reddit" in cli("build-undial").stdout
    assert len(Built("data/unida").manifest.sources | Built("data/undial").manifest.sources) == 21
    assert all(benchmark.checked for benchmark in Built("data/undial").manifest.benchmarks.values())
    assert len(samples_online.requests) == 23
    assert "runs/tiny" in cli("train", "--steps", 2, "--preset", "tiny").stdout
    descriptions = json.loads(cli("sources", "--json").stdout)
    assert [name for name, source in descriptions.items() if not source["on_disk"]] == ["reddit"]
    assert "torrent" in cli("fetch").stdout


@pytest.mark.parametrize("fault", ["cut", "redirect", "busy"])
def test_transient_failure_is_retried(samples_online, fault):
    samples_online.faults[WOZ_URL_PATH] = [fault]
    assert (galaxy_data.fetch(["woz"], quiet=True) / WOZ_URL_PATH[1:]).read_bytes() == samples_online.files[
        WOZ_URL_PATH
    ]


@pytest.mark.parametrize(
    ("fault", "message"),
    [("wrong", "checksum is wrong"), ("gone", "HTTP 404"), ("page", "web page"), ("cut", "was cut")],
)
def test_failed_source_does_not_stop_other_downloads(samples_online, tmp_path, fault, message):
    samples_online.faults[WOZ_URL_PATH] = [fault] * 3
    with pytest.raises(GalaxyError, match=f"^woz: .*{message}.* Get http.* save it as .*woz.incomplete/all.zip"):
        galaxy_data.build_undial(quiet=True)
    assert not list((tmp_path / "cache/raw").glob("woz*/all.zip"))
    assert (tmp_path / "cache/raw/coqa/all.zip").exists()
    write_files(tmp_path / "cache/raw/woz.incomplete", {"all.zip": samples_online.files[WOZ_URL_PATH]})
    samples_online.requests.clear()
    assert galaxy_data.build_undial(report=False, quiet=True).sources["woz"].dialogs.read == 3
    assert samples_online.requests == []


@pytest.mark.parametrize("quiet", [False, True])
def test_allow_missing_turns_a_failed_download_into_a_warning(samples_online, cli, quiet):
    samples_online.faults[WOZ_URL_PATH] = ["gone"]
    result = cli("build-undial", "--allow-missing", "--no-report", *["--quiet"] * quiet)
    assert Built("data/undial").manifest.left_out == {"woz": "not found", "reddit": "not found"}
    assert (result.output == "") == quiet
    assert result.stderr.count("HTTP 404") == (0 if quiet else 1)


def test_mirrors_are_tried_in_order(samples_online, monkeypatch):
    monkeypatch.delenv("GALAXY_DATA_MIRROR")
    galaxy_data.fetch(["woz"], quiet=True)
    assert samples_online.requests == ["/dead/all.zip", WOZ_URL_PATH]


def test_file_without_checksum_is_verified_by_dialog_count(samples_online):
    complete_archive = samples_online.files["/star/all.zip"]
    samples_online.files["/star/all.zip"] = zipped(
        {"1.json": (CORPORA_DIRECTORY / "star/sample/dialogues/1.json").read_bytes()}
    )
    with pytest.raises(GalaxyError, match="1 dialogs, not 2"):
        galaxy_data.fetch(["star"], quiet=True)
    samples_online.files["/star/all.zip"] = complete_archive
    checksums = json.loads((galaxy_data.fetch(["star"], quiet=True) / "star/.checksums.json").read_bytes())
    assert checksums == {"all.zip": f"sha256:{hashlib.sha256(complete_archive).hexdigest()}"}


@pytest.mark.parametrize("min_dialogs", [2, 10**6])
def test_regenerated_files_are_checked_by_count(samples_online, tmp_path, min_dialogs):
    path = tmp_path / "catalogue/woz/source.toml"
    path.write_text(f"{path.read_text()}\nmin_dialogs = {min_dialogs}")
    regenerated = zipped(
        {file.name: file.read_bytes() + b"\n" for file in (CORPORA_DIRECTORY / "woz/sample").iterdir()}
    )
    samples_online.files[WOZ_URL_PATH] = regenerated
    if min_dialogs == 2:
        assert (galaxy_data.fetch(["woz"], quiet=True) / "woz/all.zip").read_bytes() == regenerated
    else:
        with pytest.raises(GalaxyError, match="3 dialogs, fewer than 1,000,000"):
            galaxy_data.fetch(["woz"], quiet=True)


def test_taskmaster1_files_are_all_pinned():
    download = load_catalog()["taskmaster1"].download
    assert [len(download.get_checksums(path)) for path in download.files] == [1] * 5


def test_raw_and_own_logs_download_nothing(mirror, tmp_path, build):
    build("woz", {path.name: path.read_bytes() for path in (CORPORA_DIRECTORY / "woz/sample").iterdir()})
    with pytest.raises(GalaxyError, match="not found in"):
        galaxy_data.build_unida(raw=tmp_path, quiet=True)
    assert mirror.requests == []


def test_redistributable_omits_restricted_sources(cli, tmp_path):
    cli("build-unida", "--sample", "--redistributable", "--no-report", "--out", tmp_path)
    manifest = Built(tmp_path).manifest
    assert list(manifest.sources) == ["multiwoz", "sgd", "star", "dailydialog"]
    assert manifest.left_out["frames"] == "not redistributable"


def test_official_files_match_the_catalog_checksums(mirror, raw):
    for name in ("woz", "chitchat"):
        mirror.files |= {f"/{name}/{path.name}": path.read_bytes() for path in (raw / name).rglob("*.json")}
    manifest = galaxy_data.build_undial(sources=["woz", "chitchat"], report=False, quiet=True)
    assert [source.utterances.read for source in manifest.sources.values()] == [8824, 258_145]


def test_rate_limit_backs_off_exponentially(samples_online, monkeypatch):
    delays = []
    monkeypatch.setattr("urllib3.util.retry.time.sleep", delays.append)
    samples_online.faults[WOZ_URL_PATH] = ["rate_limited"] * 7
    with pytest.raises(GalaxyError, match=r"rate-limited; run again later$"):
        galaxy_data.fetch(["woz"], quiet=True)
    assert delays == [4, 8, 16, 32, 60]


@pytest.mark.parametrize("fault", [None, "range_ignored"])
def test_download_resumes_within_and_across_runs(samples_online, fault):
    samples_online.faults[WOZ_URL_PATH] = ["truncated"] * 3 + [fault]
    with pytest.raises(GalaxyError, match="was cut"):
        galaxy_data.fetch(["woz"], quiet=True)
    directory = galaxy_data.fetch(["woz"], quiet=True) / "woz"
    assert samples_online.ranges == [0, 100, 200, 300]
    assert [path.read_bytes() for path in directory.iterdir()] == [samples_online.files[WOZ_URL_PATH]]


def test_any_known_checksum_is_accepted(samples_online, tmp_path):
    path = tmp_path / "catalogue/woz/source.toml"
    path.write_text(re.sub(r'("git-sha1:\w+")', rf'["sha256:{"0" * 64}", \1]', path.read_text()))
    assert (galaxy_data.fetch(["woz"], quiet=True) / WOZ_URL_PATH[1:]).read_bytes() == samples_online.files[
        WOZ_URL_PATH
    ]


def test_files_put_in_the_suggested_directory_are_not_verified(samples_online, tmp_path):
    samples_online.faults[WOZ_URL_PATH] = ["wrong"]
    with pytest.raises(GalaxyError) as raised:
        galaxy_data.fetch(["woz"], quiet=True)
    write_files(tmp_path / str(raised.value).rpartition("files in ")[2], {"all.zip": zipped({"a.json": b"[]"})})
    galaxy_data.fetch(["woz"], quiet=True)
    assert samples_online.requests == [WOZ_URL_PATH]


def test_amazonqa_lists_the_current_host_and_all_files():
    download = load_catalog()["amazonqa"].download
    assert download.mirrors[0].startswith("https://mcauleylab.ucsd.edu/")
    assert len(download.files) == 38
    assert [path for path in download.files if len(download.get_checksums(path)) != 2] == ["icdm/QA_Baby.json.gz"]


@pytest.mark.parametrize("corrupt", [False, True])
def test_archive_members_are_verified(samples_online, tmp_path, monkeypatch, corrupt):
    monkeypatch.delenv("GALAXY_DATA_MIRROR")
    path, content = tmp_path / "catalogue/woz/source.toml", samples_online.files[WOZ_URL_PATH]
    path.write_text(f'{path.read_text()}\narchive = "{samples_online.address}/repo.zip"')
    samples_online.files["/repo.zip"] = zipped({"root/all.zip": b"x" if corrupt else content, "root/other": b"x"})
    directory = galaxy_data.fetch(["woz"], quiet=True) / "woz"
    assert [file.read_bytes() for file in directory.iterdir()] == [content]
    assert samples_online.requests == ["/repo.zip", *(["/dead/all.zip", WOZ_URL_PATH] if corrupt else [])]
