import io
import json

from field import free_port, view


def test_send_token_and_backup(run, serve, path, tmp_path):
    port = free_port()
    run("kit", path, "-o", "site.kit")
    view(3).save("a.jpg")
    view(40).save("b.jpg")
    _, [token], _ = run("token", path, "gate")
    assert run("token", path)[1] == ["camera   gate"]
    assert run("token", path, "gate")[0] == 1
    to = "--to", f"http://127.0.0.1:{port}", "--token", token
    status, _, [error] = run("send", "site.kit", "a.jpg", "b.jpg", *to)
    assert status == 1 and "2 queued" in error
    site = serve(port=port, require_token=True)
    status, lines, _ = run("send", "site.kit", *to, "--json")
    assert (status, [json.loads(line)["label"] for line in lines]) == (0, ["p3", None])
    status, [line], [error] = run("send", "site.kit", "missing.jpg", "a.jpg", *to)
    assert status == 1 and line.startswith("a.jpg: p3 (confidence") and "missing.jpg" in error
    assert run("token", path, "gate", "--revoke")[0] == 0
    assert "revoked" in run("send", "site.kit", "a.jpg", *to)[2][0]
    assert run("backup", path, "-o", "copy.index")[1] == [
        "Wrote copy.index and copy.index.sightings"
    ]
    status, _, [error] = run("serve", "copy.index", "--port", site.port)
    assert status == 1 and "in use" in error


def test_a_replica_and_the_tokens_reach_another_server(run, path, monkeypatch):
    def imported(text, *options):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        status, _, errors = run("token", "b.index", "--import", *options)
        return errors[0] if status else run("token", "b.index")[1]

    tokens = dict(line.split()[::-1] for line in run("token", path, "barn", "gate")[1])
    assert run("token", path, "new", "gate")[0] == 1
    assert run("backup", path, "-o", "b.index", "--replica")[1] == ["Wrote b.index"]
    [exported] = run("token", path, "--export")[1]
    assert tokens["gate"] not in exported and "not all" in imported(exported[:-1], "--overwrite")
    assert imported(exported) == ["camera   barn", "camera   gate"]
    run("token", path, "barn", "--revoke")
    [exported] = run("token", path, "--export")[1]
    assert "would end 'barn'" in imported(exported)
    assert imported(exported, "--overwrite") == ["camera   gate"]


def test_send_says_that_it_waits_and_search_what_the_headers_took(run, site, path):
    run("kit", path, "-o", "site.kit")
    view(3).save("a.jpg")
    link = "--link", "pipe:payload_bytes=20,pause_s=1.4", "--no-listen", "--bytes", 20
    _, [_], [note] = run("send", "site.kit", "a.jpg", "--to", site.url, *link)
    assert "a.jpg: sent 20 B, waiting 1 s" in note
    _, lines, _ = run("search", path, "a.jpg", "--bytes", 10, "--link", "lorawan:region=us915")
    assert "  --bytes 10 counts frame headers, which leave 9 B." in lines
