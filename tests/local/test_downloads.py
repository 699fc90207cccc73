import time

import pytest

from modelwire._local import conda
from modelwire._local.cache import DownloadError, SetupError
from modelwire._local.weights import download_weights
from tests.local.conftest import CONTENTS

WEIGHTS = CONTENTS["model.safetensors"]


def stored(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_size_is_stated_and_a_finished_download_is_not_repeated(hub, tmp_path, capsys):
    download_weights(tmp_path)
    assert stored(tmp_path) == CONTENTS
    assert " MB) into " in capsys.readouterr().err
    hub.requests.clear()
    download_weights(tmp_path)
    assert hub.requests == []


@pytest.mark.parametrize("honours_range", [True, False])
def test_an_interrupted_download_goes_on_from_its_last_byte(hub, tmp_path, honours_range):
    hub.honours_range = honours_range
    (tmp_path / "config.json").write_bytes(b"{}")
    (tmp_path / "model.safetensors.partial").write_bytes(WEIGHTS[:1000])
    download_weights(tmp_path)
    assert hub.requests == [("model.safetensors", "bytes=1000-")]
    assert stored(tmp_path) == CONTENTS


def test_a_damaged_file_is_thrown_away_and_fetched_on_the_next_run(hub, tmp_path):
    (tmp_path / "model.safetensors.partial").write_bytes(b"x" * 1000)
    with pytest.raises(DownloadError, match=r"model\.safetensors arrived damaged"):
        download_weights(tmp_path)
    download_weights(tmp_path)
    assert stored(tmp_path) == CONTENTS


def test_a_refused_download_points_to_the_offline_demo(hub, tmp_path):
    del hub.files["model.safetensors"]
    with pytest.raises(DownloadError, match=r"answered 403\..*modelwire demo --offline"):
        download_weights(tmp_path)


def test_a_hub_that_is_down_is_a_download_error(hub, tmp_path, monkeypatch):
    hub.shutdown()
    hub.server_close()
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    with pytest.raises(DownloadError, match="could not download HuggingFaceTB"):
        download_weights(tmp_path)


def test_no_token_of_the_users_is_sent(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_private")
    download_weights(tmp_path)
    assert [headers["Authorization"] for headers in hub.headers] == [None, None]


def test_a_refused_channel_is_a_download_error(hub, monkeypatch):
    monkeypatch.setattr(conda, "CHANNEL", hub.url + "/channel")
    with pytest.raises(DownloadError, match=r"from conda-forge: .*demo --offline"):
        conda.install_program("tool", "1.0", "tool")


def test_a_package_that_is_refused_is_a_download_error(hub, monkeypatch):
    record = '{"name": "tool", "version": "1.0", "build": "cpu_0", "build_number": 0, "depends": []}'
    hub.files["repodata.json"] = f'{{"packages.conda": {{"tool-1.0-cpu_0.conda": {record}}}}}'.encode()
    hub.missing_status = 404
    monkeypatch.setattr(conda, "CHANNEL", hub.url + "/channel")
    with pytest.raises(DownloadError):
        conda.install_program("tool", "1.0", "tool")
    assert ("tool-1.0-cpu_0.conda", None) in hub.requests


def test_a_channel_without_the_build_is_not_taken_for_a_refusal(hub, monkeypatch):
    hub.files["repodata.json"] = b'{"packages": {}}'
    hub.missing_status = 404
    monkeypatch.setattr(conda, "CHANNEL", hub.url + "/channel")
    with pytest.raises(SetupError, match="could not install tool") as caught:
        conda.install_program("tool", "1.0", "tool")
    assert not isinstance(caught.value, DownloadError)
