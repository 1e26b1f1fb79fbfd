#!/usr/bin/env python3
"""html_report.py HOSTWRIGHT [SCREENSHOT_FOLDER]: open real runs' HTML reports in Chromium. It needs Playwright.

The hosts are local, and the tasks touch only a temporary folder.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, expect, sync_playwright

HOSTILE = (
    "</script><script>window.hit=1</script><img src=x onerror='window.hit=2'><!--"
    "<svg onload=alert(1)><a href='javascript:alert(2)'>{data}{script}&amp;\u2028"
)
HOSTILE_HOST = "<img src=//example.invalid/h onerror=alert(3)>"
SECRET = "correct-horse-battery"
QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"

INVENTORY = f"""all:
  vars: {{ansible_connection: local, ansible_become_password: {SECRET}}}
  hosts: {{web1: , web2: , "{HOSTILE_HOST}": }}
"""
PLAYBOOK = """- hosts: all
  name: "{{ lookup('file', 'hostile') }}"
  gather_facts: false
  vars: {text: "{{ lookup('file', 'hostile') }}", root: "{{ playbook_dir }}/{{ inventory_hostname | md5 }}"}
  tasks:
    - name: "Make {{ text }}"
      file: {path: "{{ root }}", state: directory}
    - name: Write the settings
      copy: {content: "{{ text }}\\n{{ ansible_become_password }}\\n", dest: "{{ root }}/<b>bold"}
    - name: Go through items
      command: {argv: [/bin/echo, "{{ item }}"]}
      loop: ["{{ text }}", plain]
    - name: Wait
      command: sleep 0.3
    - {name: Break, shell: 'cat hostile; echo {{ ansible_become_password }}; false', when: inventory_hostname == 'web2'}
    - {name: Mistype, ping: {db_password: never-known-as-a-secret}, when: inventory_hostname == 'web1'}
"""
FLEET = """- hosts: all
  gather_facts: false
  tasks:
""" + "".join(
    f"    - {{name: Step {step}, debug: {{msg: x}}, changed_when: 'inventory_hostname[1:] | int % {step} == 0'}}\n"
    for step in range(2, 42)
)
FLEET += "    - {name: Last, fail: {msg: 'no room on {{ inventory_hostname }}'}, when: inventory_hostname == 'h0777'}\n"


def make_report(program: str, folder: Path, command: str, status: int) -> Path:
    line = [program, *command.split(), "--diff", "--report", "html=report.html"]
    ran = subprocess.run(line, cwd=folder, env={"HOME": str(folder), "PATH": "/usr/bin:/bin"}, capture_output=True)
    assert ran.returncode == status, ran
    return folder / "report.html"


@contextmanager
def opened(browser: Browser, report: Path, width: int = 1200) -> Iterator[Page]:
    """Afterwards the page must have loaded nothing, raised nothing, and run no script of a host's."""
    # The page's own policy must not be all that keeps hostile text from running.
    for without_policy in (True, False):
        page = browser.new_page(viewport={"width": width, "height": 900}, bypass_csp=without_policy)
        events: list[str] = []
        page.on("request", lambda request, events=events: events.append(request.url))
        page.on("pageerror", lambda error, events=events: events.append(str(error)))
        page.on("console", lambda message, events=events: events.append(message.text))
        page.on("dialog", lambda dialog, events=events: events.append(dialog.message))
        page.goto(report.as_uri())
        if without_policy:
            yield page
        else:
            expect(page.locator("#matches")).to_contain_text("result")
        assert events == [report.as_uri()], events
        assert page.evaluate("window.hit") is None
        assert page.locator("img, svg, b, main a").count() == 0 and page.locator("script").count() == 2
        page.close()


def focused(page: Page) -> str:
    return str(page.evaluate("document.activeElement.ariaLabel || document.activeElement.id"))


def check_hostile_text(page: Page) -> None:
    start = HOSTILE[:60]
    expect(page.locator("#matrix tbody th").first).to_contain_text(f"Make {start}")
    expect(page.locator("#matrix thead")).to_contain_text(HOSTILE_HOST)
    expect(page.locator("#changes .diff .added").filter(has_text=start)).to_have_count(3)
    expect(page.locator("#changes")).to_contain_text("<b>bold")
    expect(page.locator("#failures .message").first).to_contain_text(HOSTILE[:-1])
    expect(page.locator("#failures .source").first).to_contain_text("15 |     - {name: Break, shell: 'cat hostile;")
    expect(page.locator("#failures .source").last).to_contain_text("db_password:********")
    expect(page.locator("#summary")).to_contain_text("failed, exit code 2")
    widths = [bar.bounding_box()["width"] for bar in page.locator("#timeline .bar").all()]
    assert len(widths) == 6 and widths[3] > 2 * widths[5], widths


def check_keyboard(page: Page) -> None:
    page.keyboard.press("/")
    assert focused(page) == "words"
    page.keyboard.type("items web")
    expect(page.locator("#matches")).to_have_text("2 results on 2 hosts")
    expect(page.locator("#failures article")).to_have_count(0)
    page.keyboard.press("Control+a")
    page.keyboard.press("Backspace")
    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    assert focused(page).startswith("changed: Make"), focused(page)
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    cell = f"changed: Go through items, on {HOSTILE_HOST}"
    assert focused(page) == cell, focused(page)
    page.keyboard.press("Enter")
    expect(page.locator("#details")).to_contain_text(f"changed: {HOSTILE[:60]}")
    expect(page.locator("#details")).to_contain_text("(item=plain)")
    page.keyboard.press("Escape")
    expect(page.locator("#details")).to_be_hidden()
    assert focused(page) == cell


def check_fits(page: Page) -> None:
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.locator("#matrix td button").nth(3).click()
    assert page.evaluate("details.scrollWidth <= details.clientWidth && details.offsetWidth <= innerWidth")
    page.keyboard.press("Escape")


def check_fleet(page: Page) -> None:
    expect(page.locator("#matches")).to_have_text("41,000 results on 1,000 hosts")
    expect(page.locator("#matrix thead th").nth(1)).to_have_text("h0777")
    expect(page.locator("#failures")).to_contain_text("no room on h0777")
    assert page.locator("*").count() < 10_000
    page.locator("#matrix").get_by_role("button", name="Show more").click()
    expect(page.locator("#matrix thead th")).to_have_count(51)
    page.locator("#words").fill("h0012")
    page.locator("#status").select_option("changed")
    expect(page.locator("#matrix tbody th")).to_have_text([f"Step {step}" for step in (2, 3, 4, 6, 12)])


def main() -> None:
    program, chromium = str(Path(sys.argv[1]).resolve()), shutil.which("chromium")
    if chromium is None:
        sys.exit("this test needs chromium")

    def keep(page: Page, name: str) -> None:
        for folder in sys.argv[2:]:
            page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)

    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        files = {"hostile": HOSTILE, "hosts.yml": INVENTORY, "site.yml": PLAYBOOK, "fleet.yml": FLEET}
        for file, text in (files | {"fleet.ini": "h[0001:1000] ansible_connection=local"}).items():
            (folder / file).write_text(text)
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET.split())

        report = make_report(program, folder, "plan -i hosts.yml site.yml --limit !web1", 0)
        with opened(browser, report) as page:
            expect(page.locator("h1")).to_have_text("Preview of site.yml")
            expect(page.locator("#summary")).to_contain_text("4 to create")
            expect(page.locator("#changes")).to_contain_text("$ sleep 0.3")
            keep(page, "plan")

        report = make_report(program, folder, "run -i hosts.yml site.yml --show-secrets", 2)
        assert SECRET not in report.read_text() and "never-known" not in report.read_text()
        with opened(browser, report) as page:
            check_hostile_text(page)
            check_keyboard(page)
            keep(page, "run")
        with opened(browser, report, width=320) as page:
            check_fits(page)
            keep(page, "narrow")

        report = make_report(program, folder, "run -i fleet.ini fleet.yml", 2)
        began = time.monotonic()
        with opened(browser, report) as page:
            print(f"1,000 hosts by 41 tasks: {report.stat().st_size:,} bytes, open in {time.monotonic() - began:.1f} s")
            check_fleet(page)
    print("passed")


if __name__ == "__main__":
    main()
