from urllib.parse import urljoin

from playwright.sync_api import expect

HOSTILE = '<img src=x onerror="alert(1)">&#/?'

_UNNAMED = "it => !(it.labels?.length || it.ariaLabel || it.textContent.trim() || it.hasAttribute('alt'))"


def go(page, path):
    page.goto(urljoin(page.url, path or "/"))


def fits_and_is_labelled(page, path=None):
    """Nothing is wider than the screen, and a screen reader has a name for every control."""
    if path is not None:
        go(page, path)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    controls = page.locator("input:not([type=hidden]), select, button, img, audio")
    assert controls.evaluate_all(f"all => all.filter({_UNNAMED}).length") == 0, page.url


def says(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)


def press(page, name):
    page.get_by_role("button", name=name).click()
