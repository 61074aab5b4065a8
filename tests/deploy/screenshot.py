"""Photographs a daemon's status page: screenshot.py URL FILE.png [light|dark] [WIDTH]"""

import json
import sys

from browser import emulate, start_chromium
from selenium.webdriver.support.wait import WebDriverWait

REQUEST = "examples/demo/unfamiliar.json"


def photograph(url, file, scheme="light", width="1280"):
    with start_chromium() as browser, open(REQUEST) as request:
        emulate(browser, scheme, int(width))
        browser.get(url)
        wait = WebDriverWait(browser, 30)
        wait.until(lambda _: browser.find_element("id", "request").is_displayed())
        browser.execute_script(f"$('request').value = {json.dumps(request.read())}")
        browser.execute_script("$('try').requestSubmit()")
        wait.until(lambda _: browser.find_element("id", "answer").text)
        height = browser.execute_script("return document.body.offsetHeight")
        emulate(browser, scheme, int(width), height)
        browser.save_screenshot(file)


if __name__ == "__main__":
    photograph(*sys.argv[1:])
