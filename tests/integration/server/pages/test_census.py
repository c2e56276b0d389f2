from playwright.sync_api import expect

from ringless_server.datasets.detector import examples_for
from ringless_server.db import schema
from scaffold import rows

from .checks import fits_and_is_labelled, go, press


def test_a_census_is_counted_heard_and_named_and_a_sound_is_labelled(heard, serve):
    sounds = schema.sounds
    with heard.store.begin() as connection:
        calls = connection.execute(sounds.select().where(sounds.c.purpose == "call").order_by(sounds.c.path)).all()
        chosen = [call.id for call in calls if any(f"/male-{bird}/" in call.path for bird in (1, 3, 5))]
        connection.execute(schema.call_labels.delete().where(schema.call_labels.c.call.in_(chosen)))
        connection.execute(sounds.update().where(sounds.c.id.in_(chosen)).values(imported=False))
    page = serve(heard).browser("review?kind=sound")
    fits_and_is_labelled(page)
    press(page, "Not a call")
    expect(page.get_by_role("status")).to_contain_text("as noise")
    noise = rows(heard, schema.sound_kinds)[0].sound
    assert [
        example.kind
        for example in examples_for(heard, 9e9, "")
        if example.path.name in next(call.path for call in calls if call.id == noise)
    ] == [None]

    go(page, "census")
    page.get_by_role("button", name="Count the birds").click()
    expect(page.get_by_text("in 23 calls")).to_be_visible(timeout=120_000)
    fits_and_is_labelled(page, "census")
    expect(page.get_by_alt_text("The calls, coloured")).to_be_visible()
    page.get_by_label("Bird 1 is").fill("Tui")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("calls Tui")
    expect(page.get_by_text("Bird 1 is named Tui")).to_be_visible()
    for path in ("census", "bird?name=Tui"):
        go(page, path)
        page.locator("audio").first.evaluate("sound => sound.play()")
        assert page.locator("audio").first.evaluate("sound => sound.duration") > 1
    assert (
        page.get_by_alt_text("Spectrogram").first.evaluate(
            "picture => picture.decode().then(() => picture.naturalWidth)"
        )
        == 640
    )
