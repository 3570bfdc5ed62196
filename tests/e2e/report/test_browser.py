"""The report in Chromium: it works by keyboard, fits a phone, and keeps all text as text."""

import json

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.harness.browser import PROGRAMS, chromium, resize
from tests.support.office import AFTERNOON, event, office
from tests.support.toolchains import require_installed


def hostile(field):
    return f"{field}</script></title><img src=x onerror=alert(1)>\"'<!--{{{{7*7}}}}"


@pytest.fixture
def report(cli, client):
    """An exam that went wrong, and a run that is its results with more text in them."""
    goals = [{"cancel_event": {"event_id": "review"}}]
    labels = {"task_id": hostile("id"), "kind": hostile("kind"), "request": hostile("request")}
    task = office([event("review", summary=hostile("title"))], sandbox=False, goals=goals, **labels)
    tasks = cli.write("tasks.jsonl", task.model_dump(mode="json"))
    (opened,) = cli("exam", "open", tasks, "--json").lines
    agent = client.join(opened["token"])
    agent.turn([{"tool": hostile("tool"), "arguments": hostile("arguments")}])
    agent.call("events_insert", calendarId="primary", summary=hostile("booked"), **AFTERNOON)
    agent.call("finish")
    record = cli("episodes", "show", opened["exam_id"], task.task_id, "--json").json
    said = {"role": "assistant", "content": hostile("said"), "reasoning": hostile("thought")}
    record["messages"] = [{"role": "user", "content": hostile("prompt")}, said]
    record["violations"].append({"kind": hostile("violation"), "message": hostile("message")})
    # A run names the calls and the replies otherwise than an exam's results do.
    record["turns"], record["replies"] = record.pop("calls"), record["turns"]
    record["replies"][0][0]["number"] = float("nan")
    record |= {"error": hostile("error") + "\ud800", "episode_id": hostile("episode")}
    (cli.folder / (run := "<img src=x onerror=alert(1)>")).mkdir()
    cli.write(f"{run}/tasks.jsonl", task.model_dump(mode="json"))
    cli.write(f"{run}/episodes.jsonl", record)
    (cli.folder / run / "run.json").write_text(json.dumps({"model": hostile("model")}))
    cli("report", run, opened["exam_id"], "--html", "report.html")
    return (cli.folder / "report.html").as_uri()


def test_an_episode_is_found_and_read_by_keyboard_and_its_text_stays_text(report):
    require_installed(*PROGRAMS)
    with chromium() as browser:

        def find(selector):
            return browser.find_elements(By.CSS_SELECTOR, selector)

        def press(*keys):
            ActionChains(browser).send_keys(*keys).perform()

        def wait_for(selector, text):
            script = "return document.querySelector(arguments[0]).textContent.toWellFormed()"
            WebDriverWait(browser, 20).until(lambda b: text in b.execute_script(script, selector))

        browser.get(report)
        assert hostile("model") in find("#leaderboard")[0].text
        search = find("[name=search]")[0]
        search.send_keys("no such task")
        assert not find("#rows tr")
        search.send_keys(Keys.CONTROL, "a")
        search.send_keys("id</script>")
        assert len(find("#rows tr")) == 2
        for _ in range(12):
            if browser.switch_to.active_element.tag_name != "a":
                press(Keys.TAB)
        press(Keys.ENTER)
        wait_for("#title", hostile("episode"))

        browser.execute_script(
            "for (const d of document.querySelectorAll('details')) d.open = true"
        )
        fields = ("id", "kind", "request", "title", "booked", "tool", "arguments", "said")
        for field in (*fields, "thought", "prompt", "message", "error"):
            wait_for("dialog", hostile(field))
        assert [each.text[:5] for each in find(".agent .changes .only-agent")] == ["Books"]
        assert [each.text[:7] for each in find(".best .changes .only-best")] == ["Cancels"]
        (agent,), (best,) = find(".agent .week"), find(".best .week")
        assert agent.rect["y"] == best.rect["y"]

        resize(browser, 360, 740)
        assert agent.rect["y"] < best.rect["y"]
        for part in ("dialog", "html"):
            assert find(part)[0].get_property("scrollWidth") <= 360
        press("j")
        wait_for("#title", "exam-")
        press(Keys.ESCAPE)
        assert not find("dialog[open]")
        assert browser.switch_to.active_element == find("#rows a")[0]

        find("button[data-cause='Goal not met']")[-1].send_keys(Keys.ENTER)
        assert find("#count")[0].text.startswith("1 of 2")
        assert not find("img")
        assert browser.get_log("browser") == []
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []
        # The policy would stop markup that got past the code.
        attempt = "try { document.body.innerHTML = 'x' } catch (error) { return error.name }"
        assert browser.execute_script(attempt) == "TypeError"
