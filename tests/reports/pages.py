"""Write a run's report, and read it back."""

import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd

from reports.report import write_report

HOSTILE = ["<script>", "=1+1", "$x$", "a_b&c", '"><img src=x>', "a|*b*\\", "猫 {{ 7*7 }}"]


class Page(HTMLParser):
    """The tags, the text of the heading and of the figures, and all text."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.attributes, self.pieces, self.drawn = html, set(), [], [], []
        self.feed(html)
        self.text = " ".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if self.lasttag != "style":
            self.pieces.append(data)
        if self.lasttag == "text":
            self.drawn.append(data)

    @property
    def answer(self):
        return Page(re.search("<h1>(.*)</h1>", self.html, re.DOTALL)[1]).text


def report(run, **how):
    return Page(Path(write_report(run.written(**how))).read_text(encoding="utf-8"))


def table(run, name):
    return pd.read_csv(run.place / f"tables/{name}.csv")


def folds(run, dataset, method, skills, repeat=0):
    for k, skill in enumerate(skills):
        run.fit(dataset, method, skill, f"fold-{k + 1}", repeat, np.arange(k, 400, 5))
