import pytest

from lenbeam import OptionError
from lenbeam.server.http.sites import Sites
from lenbeam.server.refusal import Refusal
from tests.support.serving import HOUSE

OWN = "127.0.0.1:5000"
CROSS_SITE = {"sec-fetch-site": "cross-site"}


def status_of(sites, reached_at="127.0.0.1", **headers):
    try:
        sites.check({name.encode(): value.encode() for name, value in headers.items()}, reached_at)
    except Refusal as refusal:
        return refusal.status
    return 200


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in (OWN, "localhost", "LOCALHOST.:80", "[::1]:8080", "")),
        ("proxy.example:443", 200),
        ("[fd00::1]", 200),
        *((host, 400) for host in ("site.example", "localhost.site.example", "a.proxy.example")),
        *((host, 400) for host in ("127.0.0.1.site.example", "site.example@localhost", "[")),
        *((host, 400) for host in ("localhost/a", "localhost:x", "192.0.2.1", "*")),
    ],
)
def test_hosts(host, status):
    assert status_of(Sites("127.0.0.1", ["Proxy.example", "fd00::1"], []), host=host) == status


def test_the_address_that_a_client_reached_is_the_servers_own():
    sites = Sites("0.0.0.0", [], [])
    assert status_of(sites, "192.0.2.1", host="192.0.2.1:5000") == 200
    assert status_of(sites, "192.0.2.1", host="192.0.2.2:5000") == 400


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": f"http://{OWN}"}, 200),
        ({"origin": "http://localhost:5000"}, 200),
        ({"origin": "https://proxy.example"}, 200),
        ({"origin": "https://app.example"} | CROSS_SITE, 200),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "https://proxy.example:8443"}, 403),
        ({"origin": "https://site.example"}, 403),
        ({"origin": "null"}, 403),
        (CROSS_SITE | {"sec-fetch-mode": "navigate", "sec-fetch-dest": "document"}, 200),
        (CROSS_SITE | {"sec-fetch-mode": "navigate", "sec-fetch-dest": "iframe"}, 403),
        (CROSS_SITE | {"sec-fetch-mode": "no-cors", "sec-fetch-dest": "empty"}, 403),
    ],
)
def test_origins(headers, status):
    sites = Sites("127.0.0.1", ["proxy.example"], ["https://app.example/"])
    assert status_of(sites, host=OWN, **headers) == status


def test_allowing_all_of_one_kind_allows_none_of_the_other():
    any_host, any_origin = Sites("127.0.0.1", ["*"], []), Sites("127.0.0.1", [], ["*"])
    assert status_of(any_host, host="a.example", origin="https://a.example") == 200
    assert status_of(any_host, host="a.example", origin="https://b.example") == 403
    assert status_of(any_origin, host=OWN, origin="https://b.example") == 200
    assert status_of(any_origin, host="b.example", origin="https://b.example") == 400


@pytest.mark.parametrize("name", ["https://a.example", "a.example/b", "*.example", "", "ä.example"])
def test_a_name_that_could_never_match_is_refused(name):
    with pytest.raises(OptionError, match="--allow-host"):
        Sites("127.0.0.1", [name], [])


def test_the_server_refuses_another_site_and_names_the_option(server):
    for path in "/v2/glossaries", "/", "/nothing":
        refused = server("GET", path, headers={"Host": "site.example"})
        assert refused.status_code == 400 and "--allow-host" in refused.text
    assert server.log().count("'site.example'") == 1
    assert server("GET", "/v2/glossaries", headers={"Host": "translate.example"}).ok

    form = {"name": "Planted", "source_lang": "en", "target_lang": "de", "entries": "a\tb"}
    refused = server(
        "POST", "/v2/glossaries", data=form, headers={"Origin": "https://site.example"}
    )
    assert refused.status_code == 403 and "--cors" in refused.json()["message"]
    assert "Planted" not in server("GET", "/v2/glossaries").text
    form = {"q": HOUSE, "source": "en", "target": "de"}
    allowed = server("POST", "/translate", data=form, headers={"Origin": "https://app.example"})
    assert allowed.ok and allowed.headers["Access-Control-Allow-Origin"] == "https://app.example"
