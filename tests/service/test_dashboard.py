import requests

from moltune.worker.pool import work
from tests.postgres import free_port
from tests.support import submitted, toy, wait_for


def test_it_shows_studies_and_refuses_all_but_reads(start, storage):
    work(submitted(storage, toy(optimizers=["tpe"], budget={"trials": 2})), 1)
    port = free_port()
    server = start("dashboard", "--port", port, "--storage", storage)
    wait_for(lambda: "http://" in server.output or server.poll() is not None)
    api, browser = f"http://127.0.0.1:{port}/api/studies", requests.Session()
    browser.trust_env = False

    (summary,) = browser.get(api).json()["study_summaries"]
    one = f"{api}/{summary['study_id']}"
    for method, url in [("DELETE", one), ("POST", api), ("POST", f"{one}/rename"), ("PUT", f"{one}/note")]:
        assert browser.request(method, url, json={}).status_code == 405
    assert browser.get(api, headers={"Host": "another.example"}).status_code == 403

    study = browser.get(one).json()
    assert (study["name"], study["objective_names"]) == ("toy / bowl / tpe", ["validation score"])
    assert [point["step"] for point in study["trials"][0]["intermediate_values"]] == [1, 2, 3, 4]
    assert {attr["key"] for attr in study["trials"][0]["user_attrs"]} == {
        "dataset",
        "worker",
        "device",
        "backend",
    }
    server.terminate()
    server.finish()
