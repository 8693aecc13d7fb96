"""A bundle's requirements.txt, Dockerfile and README."""

import json
import sys
from collections.abc import Mapping, Sequence

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

_DOCKERFILE = """\
FROM python:{python}-slim
{openmp}
WORKDIR /bundle
COPY requirements.txt .
RUN pip install --no-cache-dir --no-compile --requirement requirements.txt

RUN useradd --create-home --uid 1000 model
COPY --chown=1000 . .
USER 1000

# All addresses of the container. What --publish says decides who can reach them.
EXPOSE 8000
CMD {command}
"""
_OPENMP = """
# LightGBM loads OpenMP.
RUN apt-get update \\
    && apt-get install --yes --no-install-recommends libgomp1 \\
    && rm -rf /var/lib/apt/lists/*
"""
_README = """\
# {name}

A chainforest model, with the code that runs it. In this folder, with Python {python}:

    python -m venv .venv && . .venv/bin/activate
    pip install --no-compile --requirement requirements.txt
    python -m chainforest predict {model} rows.csv
    python -m chainforest serve {model} --port 8000

Or in a container, reached from this machine only:

    docker build --tag model .
    docker run --rm --publish 127.0.0.1:8000:8000 model

POST a JSON list of rows to `/predict`. The page at `/docs` shows the columns and an example.
The server has no passwords and no TLS: put a proxy before it if others can reach it.
"""


def instructions(model: Sequence[str], pins: Mapping[str, str]) -> dict[str, str]:
    """The texts by their files' names. `model` is the model's file, and the flags that it needs."""
    command = ["python", "-m", "chainforest", "serve", *model, "--host", "0.0.0.0"]
    openmp = _OPENMP if "lightgbm" in pins else ""
    return {
        "requirements.txt": "".join(f"{name}=={version}\n" for name, version in pins.items()),
        "Dockerfile": _DOCKERFILE.format(
            python=_PYTHON, openmp=openmp, command=json.dumps(command)
        ),
        "README.md": _README.format(name=model[0], python=_PYTHON, model=" ".join(model)),
    }


def dockerignore(names: Sequence[str]) -> str:
    """Lets in only the bundle's own files, and not the rows that someone predicts beside them."""
    return "".join(f"{line}\n" for line in ["*", *(f"!{n}" for n in names), "**/__pycache__"])
