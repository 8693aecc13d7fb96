"""Peak memory of a process that fits and predicts: RBCC on Bibtex, and 100 trees on Magic."""

from harness import fixed_split, in_new_process, parser

from chainforest.data import load_dataset, make_splits
from chainforest.methods import METHODS


def rbcc_on_bibtex(data_dir: str | None) -> float:
    from rbcc import RBCCClassifier

    X, Y, X_test, Y_test = fixed_split("bibtex", data_dir)
    model = RBCCClassifier().fit(X, Y)
    model.predict_proba(X_test)
    return model.score(X_test, Y_test)


def on_magic(name: str, data_dir: str | None) -> float:
    data = load_dataset("magic", data_dir=data_dir)
    (split,) = make_splits(data, holdout=0.5)
    method = next(m for m in METHODS if (m.name, m.kind) == (name, "multi-class"))
    model = method.estimator_class()(**method.params)
    if "n_estimators" in model.get_params():
        model.set_params(n_estimators=100)
    model.fit(data.X[split.train], data.y[split.train])
    return model.score(data.X[split.test], data.y[split.test])


def main() -> None:
    arguments = parser(__doc__)
    every = ["rbcc", *(method.name for method in METHODS if method.kind == "multi-class")]
    arguments.add_argument("--methods", default=",".join(every))
    options = arguments.parse_args()
    for name in options.methods.split(","):
        work = [rbcc_on_bibtex] if name == "rbcc" else [on_magic, name]
        seconds, score, gigabytes = in_new_process(*work, options.data_dir)
        print(f"{name}: {gigabytes:.2f} GB, {seconds:.0f} s, accuracy {score:.3f}", flush=True)


if __name__ == "__main__":
    main()
