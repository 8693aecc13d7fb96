"""What is wrong with a run's page and SVG files in Chromium, at a phone's and a laptop's width.

python -m tests.reports.browser RUN [RUN ...] [--screenshots FOLDER]
"""

import argparse
import shutil
from contextlib import contextmanager
from pathlib import Path

WIDTHS = {"phone": 360, "laptop": 1280}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

# Every line of text is a box. Tables may scroll sideways, and nothing else may leave its place.
LAYOUT_FAULTS = """() => {
    document.querySelectorAll("details").forEach(own => own.open = true);
    const root = document.documentElement, faults = [], boxes = [];
    if (root.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const node = walker.currentNode, text = node.data.trim().slice(0, 40);
        if (!text) continue;
        const range = document.createRange(), parent = node.parentElement;
        range.selectNode(node);
        const frame = parent.closest("svg, td, th") ?? root, edge = frame.getBoundingClientRect();
        const isDrawn = parent.closest("svg");
        const lines = isDrawn ? [parent.getBoundingClientRect()] : range.getClientRects();
        for (const line of lines) {
            if (!line.width) continue;
            // A line's box has room above and below its letters.
            const slack = 0.15 * Math.min(line.width, line.height, 20);
            const box = {text, node, left: line.left + slack, right: line.right - slack,
                         top: line.top + slack, bottom: line.bottom - slack};
            if (box.left < edge.left || box.right > edge.right
                || box.top < edge.top || box.bottom > edge.bottom) faults.push(`clipped: ${text}`);
            boxes.push(box);
        }
    }
    boxes.sort((a, b) => a.top - b.top);
    boxes.forEach((a, place) => {
        for (let next = place + 1; boxes[next]?.top < a.bottom; next++) {
            const b = boxes[next];
            const scrolled = a.node.parentElement.closest(".scroll")
                !== b.node.parentElement.closest(".scroll");
            if (!scrolled && a.node !== b.node && a.left < b.right && b.left < a.right)
                faults.push(`overlap: ${a.text} | ${b.text}`);
        }
    });
    return faults;
}"""


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


def faults(browser, files, width, screenshot=None):
    """`screenshot` is of the last file."""
    found, addresses = [], [file.resolve().as_uri() for file in files]
    with browser.new_page(viewport={"width": width, "height": 800}, offline=True) as page:
        page.on("console", lambda message: found.append(f"console: {message.text}"))
        page.on("pageerror", lambda error: found.append(f"error: {error}"))
        page.on("request", lambda own: own.url in addresses or found.append(f"request: {own.url}"))
        for file, address in zip(files, addresses, strict=True):
            page.goto(address)
            found += [f"{file.name}: {fault}" for fault in page.evaluate(LAYOUT_FAULTS)]
        if screenshot:
            page.screenshot(path=screenshot, full_page=True)
    return found


def run_faults(browser, run, screenshots=None):
    found = faults(browser, sorted(run.glob("figures/*.svg")), WIDTHS["laptop"])
    for device, width in WIDTHS.items():
        screenshot = screenshots and screenshots / f"{run.name}-{device}.png"
        own = faults(browser, [run / "report.html"], width, screenshot)
        found += [f"{device}: {fault}" for fault in own]
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--screenshots", type=Path)
    given = parser.parse_args()
    with chromium() as opened:
        each = {run: run_faults(opened, run, given.screenshots) for run in given.runs}
    for run, own in each.items():
        size = (run / "report.html").stat().st_size
        print(f"{run}: {size / 1000:.0f} kB, {len(own)} faults", *own, sep="\n  ")
    raise SystemExit(any(each.values()))
