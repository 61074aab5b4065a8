"""Model files that change while they are served."""

import os
import shutil
import signal

import pytest
from daemon import Daemon, wait_for
from programs import inspect
from traffic import LONG, assert_refused, crowd, rows, score_path

PATH = score_path("m")


@pytest.fixture(scope="module")
def files(every_recipe):
    """Two revisions, and their bytes."""
    paths = [every_recipe / "net.qipf", every_recipe / "unlabelled.qipf"]
    return [(inspect(path)["revision"], path.read_bytes()) for path in paths]


@pytest.fixture
def folder(tmp_path, files):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "m.qipf").write_bytes(files[0][1])
    return tmp_path / "models"


def listed(daemon):
    return {model["name"]: model for model in daemon.get("/v1/models").json()["models"]}


def wait_until_serving(daemon, revision):
    def serving():
        model = listed(daemon).get("m", {})
        return model.get("revision") == revision and "load_error" not in model

    wait_for(serving)


def replace(path, content):
    (path.parent / ".new").write_bytes(content)
    (path.parent / ".new").replace(path)


def relink(link, target):
    (link.parent / "..link").symlink_to(target)
    (link.parent / "..link").replace(link)


def test_bad_files_stop_no_other_and_show_their_cause(folder, files):
    content = files[0][1]
    (folder / "cut.qipf").write_bytes(content[:-100])
    (folder / "flipped.qipf").write_bytes(content[:-9] + bytes([content[-9] ^ 1]) + content[-8:])
    (folder / "foreign.qipf").write_text("<html>")
    (folder / "dangling.qipf").symlink_to("nowhere")
    os.mkfifo(folder / "pipe.qipf")
    for ignored in [".hidden.qipf", "m.qipf.tmp", os.fsdecode(b"\xff.qipf")]:
        (folder / ignored).write_bytes(content)
    with Daemon(folder) as daemon:
        models = listed(daemon)
        assert models.pop("m")["ready"] and daemon.get("/readyz").status == 200
        assert list(models) == ["cut", "dangling", "flipped", "foreign", "pipe"]
        assert "checksum" in models["flipped"]["load_error"]
        for name, model in models.items():
            assert not model["ready"]
            assert f"cannot load model '{name}': {model['load_error']}" in daemon.log
            assert daemon.metric("qipf_model_load_failed", model=name) == 1
            assert_refused(daemon.post(score_path(name), rows()), 404, "failed to load")


def test_a_copy_in_progress_leaves_the_old_model_serving(folder, files):
    revision, content = files[1]
    with Daemon(folder) as daemon:
        before = daemon.post(PATH, rows(5)).json()
        with (folder / "m.qipf").open("wb", buffering=0) as copy:
            copy.write(content[:2000])
            wait_for(lambda: "load_error" in listed(daemon)["m"])
            assert daemon.post(PATH, rows(5)).json() == before
            assert "still serving revision " + before["revision"] in daemon.log
            assert daemon.metric("qipf_reloads_total", model="m", result="failure") >= 1
            copy.write(content[2000:])
        wait_until_serving(daemon, revision)
        assert daemon.metric("qipf_model_load_failed") == 0
        assert daemon.metric("qipf_model_info", revision=revision) == 1
        assert daemon.metric("qipf_rows_total", model="m") == 10


def test_models_come_and_go_with_their_files(folder):
    with Daemon(folder) as daemon:
        (folder / "m.qipf").rename(folder / "renamed.qipf")
        wait_for(lambda: list(listed(daemon)) == ["renamed"])
        assert_refused(daemon.post(PATH, rows()), 404, "unknown model")
        assert b'model="m"' not in daemon.get("/metrics").body


def test_a_kubernetes_volume_swaps_its_data_link(tmp_path, files):
    def publish(number):
        (tmp_path / f"..{number}").mkdir()
        (tmp_path / f"..{number}" / "m.qipf").write_bytes(files[number % 2][1])
        relink(tmp_path / "..data", f"..{number}")

    publish(0)
    (tmp_path / "m.qipf").symlink_to("..data/m.qipf")
    with Daemon(tmp_path) as daemon:
        for number in [1, 2, 3]:
            publish(number)
            wait_until_serving(daemon, files[number % 2][0])
            shutil.rmtree(tmp_path / f"..{number - 1}")
        assert daemon.metric("qipf_reloads_total", result="failure") == 0


def test_the_directory_itself_may_be_swapped_or_made_again(folder, files, tmp_path):
    current, other = tmp_path / "current", tmp_path / "other"
    current.symlink_to(folder)
    with Daemon(f"{current}/") as daemon:
        other.mkdir()
        (other / "m.qipf").write_bytes(files[1][1])
        relink(current, other)
        wait_until_serving(daemon, files[1][0])

        other.rename(tmp_path / "gone")
        wait_for(lambda: "still serving its models" in daemon.log)
        assert daemon.post(PATH, rows()).status == 200
        shutil.copytree(folder, other)
        wait_until_serving(daemon, files[0][0])


@pytest.mark.parametrize("prompt", ["SIGHUP", "--rescan"])
def test_a_change_that_no_event_shows_is_found_when_asked(folder, files, tmp_path, prompt):
    """The link that changes lies in a folder that is not watched."""
    hidden = tmp_path / "elsewhere"
    hidden.mkdir()
    for revision, content in files:
        (hidden / revision).write_bytes(content)
    relink(hidden / "latest", files[0][0])
    relink(folder / "m.qipf", hidden / "latest")
    with Daemon(folder, "--rescan", 0.05 if prompt == "--rescan" else 0) as daemon:
        relink(hidden / "latest", files[1][0])
        if prompt == "SIGHUP":
            daemon.process.send_signal(signal.SIGHUP)
        wait_until_serving(daemon, files[1][0])
        assert daemon.metric("qipf_reloads_total") == 2


def test_under_load_every_answer_matches_the_revision_it_names(folder, files, every_recipe):
    bodies = [rows(count, fields=["log_density"]) for count in [1, 3, 40, 400]]
    with Daemon(every_recipe) as daemon:
        replies = [
            daemon.post(score_path(name), bodies[-1]).json() for name in ["net", "unlabelled"]
        ]
    expected = {each["revision"]: [r["log_density"] for r in each["results"]] for each in replies}

    def act(client):
        answer = daemon.post(PATH, bodies[client]).json()
        got = [result["log_density"] for result in answer["results"]]
        assert got == pytest.approx(expected[answer["revision"]][: len(got)], abs=1e-3)
        return answer["revision"]

    path = folder / "m.qipf"
    with Daemon(folder, "--workers", 2) as daemon, crowd(len(bodies), act) as revisions:
        for step in range(1, 1 + (200 if LONG else 20)):
            revision, content = files[step % 2]
            write = replace if step % 3 else type(path).write_bytes
            if step % 4 < 2:
                write(path, content[: step * 37] if step % 4 else content[:-8] + b"corrupt!")
                wait_for(lambda: "load_error" in listed(daemon)["m"])
            write(path, content)
            wait_until_serving(daemon, revision)
    print(len(revisions), "answers")
    assert set(revisions) == set(expected)
