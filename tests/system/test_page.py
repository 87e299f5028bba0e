"""The live page in Chromium, on the real service."""

import json
import random
import re

import pytest
from playwright.sync_api import expect

MARKUP = '<img src=x onerror="document.title=1">'


def follow(service, tmp_path, task, records, *arguments):
    path = tmp_path / "records.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    flags = ["--task", task, "--optimizer", "adam", "--state", tmp_path / "state", "--file", path]
    return service("run", *flags, *arguments)


def predict(page, record):
    page.get_by_label("Try a prediction").fill(record if isinstance(record, str) else json.dumps(record))
    page.get_by_role("button", name="Predict").click()
    return page.locator("#prediction")


def test_it_follows_learning_a_drift_and_an_outage(service, page, tmp_path):
    running = service("run", "--task", "binary", "--state", tmp_path / "state", "--checkpoint-seconds", 1)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    assert "default-src 'none'" in page.goto(running.url).headers["content-security-policy"]
    expect(page.locator("#status")).to_have_text("Waiting for records")
    expect(page.locator("#examples")).to_have_text("0")

    running.learn([{"x": {"price": number % 2}, "y": number % 2} for number in range(5000)])
    expect(page.locator("#status")).to_have_text("Learning")
    expect(page.locator("#examples")).to_have_text("5,000")
    expect(page.locator("#quality")).to_have_text("100.0%")
    expect(page.locator("#loss-chart .drift")).to_have_count(0)

    coin = random.Random(0)
    running.learn([{"x": {"price": number % 2}, "y": coin.randrange(2)} for number in range(5000)])
    expect(page.locator("#loss-chart .drift").first).to_be_attached()
    for line in ["#loss-chart .model", "#loss-chart .baseline", "#rate-chart .model", "#lag-chart .model"]:
        expect(page.locator(line)).to_have_attribute("d", re.compile(r"^M[\d. ]+h0L"))
    expect(page.locator("#checkpoint")).to_have_text(re.compile(r"\d+ s ago"))
    expect(page.locator("#members li")).to_have_count(len(running.model()["members"]))
    expect(page.locator("#fields")).to_contain_text("price")

    running.stop()
    expect(page.locator("#status")).to_contain_text("No answer")
    running.start()
    expect(page.locator("#status")).to_have_text("Waiting for records")
    expect(page.locator("#examples")).to_have_text("10,000")
    assert [url for url in requested if not url.startswith(running.url)] == []


def test_names_from_data_stay_text_and_fit_a_phone(service, page, tmp_path):
    records = [{"x": {MARKUP: number % 2, "long" * 40: MARKUP}, "y": number % 2} for number in range(200)]
    running = follow(service, tmp_path, "binary", [*records, {"x": {}, "y": MARKUP}], "--name", MARKUP)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(running.url)

    expect(page.locator("#examples")).to_have_text("200")
    expect(page.locator("#skipped")).to_have_text("1")
    expect(page.locator("#skips")).to_contain_text(running.model()["latest_skips"][0]["detail"])
    for place in ["#about", "#weights", "#fields"]:
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(1)  # the logo
    assert page.locator("html").evaluate("html => html.scrollWidth") == 360

    expect(predict(page, {"x": {MARKUP: 1}})).to_have_text("1, after 200 examples")
    expect(page.locator("#probabilities li")).to_have_count(2)
    expect(predict(page, '{"x": 5}')).to_have_text(
        running.http.post("/predict", json={"x": 5}).json()["detail"]
    )


@pytest.mark.parametrize(
    ("task", "measure"), [("regression", "Mean absolute error"), ("multiclass", "Accuracy")]
)
def test_other_tasks(service, page, tmp_path, task, measure):
    records = [{"size": number % 3, "price": number % 3} for number in range(300)]
    running = follow(service, tmp_path, task, records, "--target", "price")
    running.wait_for_examples(300)
    page.goto(running.url)

    expect(page.locator("#weights")).to_contain_text("size")
    expect(page.locator("#quality-name")).to_have_text(measure)
    expect(page.locator("#quality")).to_have_text(re.compile(r"^\d"))
    page.get_by_role("button", name="Predict").click()
    shown = page.locator("#prediction")
    expect(shown).to_contain_text("after 300 examples")
    assert json.loads(shown.inner_text().split(",")[0]) == running.predict({"size": 0})["prediction"]


def test_a_token_unlocks_the_model(service, page, tmp_path):
    records = [{"x": {"salary": number % 2}, "y": number % 2} for number in range(100)]
    running = follow(service, tmp_path, "binary", records, "--token", "sésame")
    page.goto(running.url)

    expect(page.locator("#examples")).to_have_text("100")
    assert "salary" not in page.content()
    for token, place, text in [("wrong", "#refused", "not the token"), ("sésame", "#weights", "salary")]:
        page.locator("#token").fill(token)
        page.get_by_role("button", name="Unlock").click()
        expect(page.locator(place)).to_contain_text(text)
    expect(page.locator("#unlock")).to_be_hidden()
    expect(predict(page, {"x": {"salary": 0}})).to_have_text("0, after 100 examples")
