"""The `serve` and `bundle` commands."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from chainforest.cli import flags
from chainforest.errors import InputError

_Embeddings = Annotated[
    str | None, Option(help="Where the model's embedding model is now: its name or folder.")
]


def serve(
    model: flags.ModelFile,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, Option(help="The address to listen on. 0.0.0.0 lets in other machines.")
    ] = "127.0.0.1",
    with_probabilities: Annotated[
        bool, Option("--with-probabilities", help="Add each class's or label's probability.")
    ] = False,
    keep: Annotated[
        list[str] | None, Option(help="Keys to copy into the answers, with commas.")
    ] = None,
    reasons: Annotated[int, Option(min=0, help="Add this many reasons for each row.")] = 0,
    as_list: Annotated[bool, Option("--as-list", help="Give a row's labels as one list.")] = False,
    threshold: Annotated[
        float | None, Option(help="Predict the positive class from this probability up.")
    ] = None,
    positive: flags.ModelPositive = None,
    min_accuracy: flags.MinAccuracy = None,
    max_body: Annotated[float, Option(help="The largest request, in MB.")] = 10,
    missing: Annotated[str | None, Option(help="Values that stand for a missing value.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark of numbers sent as text.")] = None,
    date_order: Annotated[
        str | None, Option(help="'day-first', 'month-first' or 'year-first'.")
    ] = None,
    embeddings: _Embeddings = None,
    trust_code: flags.TrustCode = False,
) -> None:
    """Answer HTTP requests with a saved model: POST a JSON list of rows to /predict."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError(
            "serve needs FastAPI and uvicorn. Install the extra: pip install 'chainforest[serve]'"
        )
    if not max_body > 0:
        raise InputError(f"--max-body takes a number of MB above 0, not {max_body:g}.")
    from chainforest.cli.writing import plain_warnings
    from chainforest.models.archive import load_model
    from chainforest.models.serving.answers import Answerer, Options
    from chainforest.models.serving.app import make_app
    from chainforest.models.serving.running import listen, run

    # Unchecked here, since the model refuses a wrong one in its own words.
    defaults = Options.model_construct(
        with_probabilities=with_probabilities,
        keep=keep or [],
        reasons=reasons,
        as_list=as_list,
        threshold=threshold,
        positive=positive,
        min_accuracy=min_accuracy,
    )
    reading = {"missing": missing, "decimal": decimal, "date_order": date_order}
    with listen(host, port) as listener:
        with plain_warnings():
            loaded = load_model(model, trust_code=trust_code)
            answerer = Answerer(loaded, defaults, reading | {"embeddings": embeddings})
        run(make_app(answerer, max_body), listener)


def bundle(
    model: flags.ModelFile,
    out: Annotated[str, Option(help="A new or empty folder, or an earlier bundle.")],
    embeddings: _Embeddings = None,
    trust_code: flags.TrustCode = False,
) -> None:
    """Write a folder from which a model predicts and serves, with only the libraries it needs."""
    if "://" in model or "://" in out:  # which may hold a secret, and so is not repeated
        raise InputError("The model and --out must be local. Copy them from or to a URI yourself.")
    from chainforest.cli.writing import plain_warnings
    from chainforest.models.bundling.contents import write_bundle

    path, folder = Path(model).expanduser(), Path(out).expanduser()
    with plain_warnings():
        pins = write_bundle(path, folder, trust_code=trust_code, embeddings=embeddings)
    print(f"Wrote {out}, which needs {len(pins)} libraries. Its README.md says how to run it.")
