"""What goes into a bundle."""

import json
import re
import shutil
import zipfile
from collections.abc import Collection
from pathlib import Path

from chainforest.data.columns.embeddings.folders import digest_of, local_copies
from chainforest.data.columns.parsing.times.month_names import BUNDLED_WORDS, date_words
from chainforest.data.dataset import Embedder, embedder_of
from chainforest.errors import InputError
from chainforest.models.archive import load_model
from chainforest.models.bundling.folder import refuse_other_folder, replacing_folder
from chainforest.models.bundling.instructions import dockerignore, instructions
from chainforest.models.bundling.requirements import OURS, needs_of
from chainforest.models.file.description import CHECKSUMS, sealed
from chainforest.models.file.skops_io import skops_io
from chainforest.models.file.trust import opens_files, parts_of, untrusted_types
from chainforest.models.saving import DESCRIPTION, ESTIMATOR
from chainforest.models.serving.answers import Answerer, Options

_HOME = Path(__file__).resolve().parents[3]
# What only the other commands use, within chainforest/.
_LEFT_OUT = (
    *("api.py", "classifier.py", "drawing", "fitting", "recipes", "running"),
    *("core/statistics", "models/bundling", "models/evaluating", "models/exporting.py"),
    "models/refitting.py",
)
_EMBEDDINGS = "embedding-model"
_PLAIN_NAME = re.compile(r"\w[\w.-]*\.model", re.ASCII)


def write_bundle(
    path: Path, out: Path, *, trust_code: bool = False, embeddings: str | None = None
) -> dict[str, str]:
    """Returns the pinned libraries."""
    try:
        refuse_other_folder(out)
        loaded = load_model(path, trust_code=trust_code)
        # A model that cannot predict here would not in its bundle either.
        model = Answerer(loaded, Options(), {"embeddings": embeddings}).model
        with zipfile.ZipFile(path) as archive:
            named = skops_io.get_untrusted_types(data=(content := archive.read(ESTIMATOR)))
        modules = {name.rpartition(".")[0] for name in named}
        modules |= {type(part).__module__ for part in parts_of(model.estimator)}
        if embedder := embedder_of(model.encoder.features):
            modules.add("sentence_transformers")
        needs = needs_of(modules)
        name = path.name if _PLAIN_NAME.fullmatch(path.name) else "bundled.model"
        needs_trust = untrusted_types(named, content) or opens_files(model.estimator)
        flags = ["--trust-code"] if needs_trust else []
        with replacing_folder(out) as draft:
            left_out = {draft, out.resolve(), *(_HOME / "chainforest" / n for n in _LEFT_OUT)}
            for code in [*(_HOME / package for package in OURS), *needs.own_code]:
                _copy(code, draft / code.name, left_out)
            (draft / BUNDLED_WORDS.relative_to(_HOME)).write_text(json.dumps(date_words()))
            if embedder:
                _copy(_folder_of(embedder), draft / _EMBEDDINGS, left_out)
                _copy_with_embeddings(path, draft / name)
            else:
                shutil.copyfile(path, draft / name)
            for file, text in instructions([name, *flags], needs.pins).items():
                (draft / file).write_text(text, "utf-8")
            names = sorted(entry.name for entry in draft.iterdir())
            (draft / ".dockerignore").write_text(dockerignore(names), "utf-8")
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror or error}.") from None
    return needs.pins


def _copy(source: Path, target: Path, left_out: Collection[Path]) -> None:
    """Without hidden files, which may hold secrets, and bytecode, which holds local paths."""
    if source.name.startswith(".") or source.name == "__pycache__" or source.resolve() in left_out:
        return
    if not source.is_dir():
        shutil.copyfile(source, target)
        return
    target.mkdir(exist_ok=True)
    for entry in source.iterdir():
        _copy(entry, target / entry.name, left_out)


def _folder_of(embedder: Embedder) -> Path:
    """One is there, since the model has predicted."""
    return min(
        local_copies(embedder.source),
        key=lambda folder: (digest_of(folder) != embedder.digest, folder.name != embedder.commit),
    )


def _copy_with_embeddings(source: Path, target: Path) -> None:
    """The copy names the bundle's folder of the embedding model, and not this machine's."""
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    described = json.loads(members.pop(DESCRIPTION))
    members = {name: members[name] for name in described.pop(CHECKSUMS) if name in members}
    described["embeddings"]["source"] = f"./{_EMBEDDINGS}"
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(DESCRIPTION, sealed(described, members))
        for name, content in members.items():
            archive.writestr(name, content)
