"""The status page."""

import logging
import re
import ssl
from contextlib import closing
from dataclasses import replace

import httpx
import pytest
import trustme
from browsing import chromium
from node_support import at_rest, send, series, states, structure_set
from playwright.sync_api import expect
from typer.testing import CliRunner

from neckline.cli.app import app
from neckline.node.case import Case
from neckline.node.history import History
from neckline.node.jobs import Kind, State
from neckline.node.ledger import Ledger
from neckline.node.store import Store
from neckline.outcome.errors import RefusedError
from neckline.study.edits import Edit, Fate
from neckline.targets.protocol_files import shipped_protocols

PAGE = "status.port = 0\n"
MARKUP = "<i>O'Neil</i>"


@pytest.fixture
def client():
    with httpx.Client(trust_env=False) as opened:
        yield opened


def waiting_job(node, folder, **attributes):
    send(node, series(folder / "ct", **attributes))
    at_rest(node)
    send(node, [structure_set(folder / "ct", folder / "gtv", "GTVp", MARKUP, **attributes)])
    return at_rest(node)[-1]


def test_a_clinician_states_a_case_retries_and_sees_edits(start, tmp_path, program, caplog):
    caplog.set_level(logging.INFO, "neckline")
    node = start(PAGE)
    job = waiting_job(node, tmp_path, PatientName=f"{MARKUP}^Ann", PatientBirthDate="19500304")
    send(node, series(tmp_path / "bad", SeriesDescription="refuse"))
    at_rest(node)
    with closing(Store(tmp_path / "store")) as store:
        for number in range(20):
            edit = Edit(f"={MARKUP}", f"v{number // 10}", Fate.EDITED, {"mean_distance_mm": 1 + number})
            History(store).replace(replace(job, series=str(number)), [edit])
    with chromium(program) as browser:
        page, faults = browser.new_page(viewport={"width": 380, "height": 800}), []
        page.on("console", lambda message: faults.append(message.text))
        page.goto(node.link)
        expect(page.locator("#attention")).to_contain_text("No structure is named GTV")
        page.locator("#attention").get_by_text("State the case").click()
        expect(page.locator(".patient")).to_contain_text(f"{MARKUP}, Ann ID P123 · born 1950-03-04")
        for words in ("T3", "N2b", "dahanca:", "oropharynx", "nothing is invaded"):
            page.locator("label:visible", has_text=words).first.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        page.get_by_role("button", name="Build targets").click()
        expect(page.locator(".case")).to_have_count(0)
        assert at_rest(node)[1].case == Case("3", "2b", "dahanca", "oropharynx", "unknown", ("none",))
        page.goto(f"{node.link}jobs/2")
        page.get_by_role("link", name="Report").click()
        expect(page.locator("body")).to_contain_text("dahanca")
        (tmp_path / "mended").touch()
        page.goto(f"{node.link}jobs/3")
        page.get_by_role("button", name="Retry").click()
        expect(page.locator(".state")).not_to_have_text("failed")
        assert states(node)[2] == "contour done"
        page.goto(f"{node.link}edits")
        expect(page.locator(".change")).to_have_text("Larger edits: 15.50 mm, from 5.50 mm.", timeout=30_000)
        page.get_by_role("link", name=MARKUP).click()
        page.wait_for_load_state()
        assert page.locator(".chart").evaluate("image => image.naturalWidth") and not page.locator("i").count()
        assert f",'={MARKUP},v1,edited,20," in page.request.get(f"{node.link}edits.csv").text()
    assert not [fault for fault in faults if "favicon" not in fault and "403" not in fault]
    assert not [word for word in ("Neil", "P123", node.link.split("/")[3]) if word in caplog.text]


def test_only_a_fresh_form_from_the_page_itself_acts(start, tmp_path, client):
    node = start(PAGE)
    first = waiting_job(node, tmp_path)
    form = {"seen": first.stamp, "t": "2", "protocol": "hn001", "site-hn001": "nasopharynx"}
    address = f"{node.link}jobs/{first.id}"
    assert f'value="{first.stamp}"' in client.get(address).text
    assert client.get(re.sub("/[^/]{32}/", "/", address)).status_code == 403
    assert client.post(f"{address}/case", data=form, headers={"Origin": "http://other.invalid"}).status_code == 403
    assert client.get(f"{address}/dismiss").status_code == 405
    for wrong in ({"t": ""}, {"protocol": "node.toml"}, {"gtvp": "other"}, {"site-hn001": "larynx"}):
        assert client.post(f"{address}/case", data=form | wrong).status_code == 400
    send(node, [structure_set(tmp_path / "ct", tmp_path / "newer", "GTV")])
    newer = at_rest(node)[-1]
    for job in (first, newer):
        for action in ("case", "dismiss"):
            assert client.post(f"{node.link}jobs/{job.id}/{action}", data=form).status_code == 409
    assert client.post(f"{node.link}jobs/{newer.id}/dismiss", data={"seen": newer.stamp}).status_code == 303
    assert states(node) == ["contour done", "targets ignored", "targets ignored"]


def test_the_form_offers_the_clinics_own_protocol(start, tmp_path, client):
    (tmp_path / "ours.toml").write_text(shipped_protocols()["hn001"].read_text(encoding="utf-8"), encoding="utf-8")
    node = start(f"{PAGE}[[rules]]\nname = 'all'\nprotocol = 'ours.toml'")
    job = waiting_job(node, tmp_path)
    assert 'value="own" checked' in client.get(f"{node.link}jobs/2").text
    form = {"seen": job.stamp, "t": "2", "protocol": "own", "site-own": "nasopharynx", "gtvn": MARKUP}
    assert [client.post(f"{node.link}jobs/2/case", data=form).status_code for _ in range(2)] == [303, 409]
    case = at_rest(node)[-1].case
    assert (case.protocol, case.gtvn) == (str(tmp_path / "ours.toml"), (MARKUP,))


def test_a_long_queue_comes_in_pages(start, tmp_path, client):
    node = start(PAGE)
    with closing(Store(tmp_path / "store")) as store, store.change():
        for _ in range(60):
            Ledger(store).add(Kind.CONTOUR, "1", "1", "CT", state=State.DONE)
    assert client.get(node.link).text.count("<li>") == 50
    assert client.get(f"{node.link}?show=done&below=11").text.count("<li>") == 10
    for wrong in ("?below=x", "?show=x", f"jobs/{10**30}", "jobs/1/report"):
        assert client.get(node.link + wrong).status_code == 404


def test_the_link_lasts_and_works_with_tls(start, tmp_path):
    token, authority = start(PAGE).link.split("/")[3], trustme.CA()
    tls = f"{PAGE}status.certificate = 'page.pem'\nstatus.key = 'page.pem'"
    with pytest.raises(RefusedError, match="Cannot load the certificate"):
        start(tls)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "page.pem")
    node, context = start(tls), ssl.create_default_context()
    authority.configure_trust(context)
    link = CliRunner().invoke(app, ["queue", str(tmp_path / "node.toml"), "--link"]).output.strip()
    assert link == node.link and link.startswith("https://") and token in link
    origin = {"Origin": link.partition(f"/{token}")[0]}
    assert httpx.get(link, headers=origin, verify=context, trust_env=False).status_code == 200
