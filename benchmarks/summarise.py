"""A run's mean accuracy by method over groups of data sets, beside the published figures."""

import argparse

from reports.store.folder import RunFolder


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("run")
    arguments.add_argument("patterns", nargs="+", help="each a regular expression for data sets")
    options = arguments.parse_args()
    results, published = (
        t.to_pandas() for t in RunFolder(options.run).tables("results", "published").values()
    )
    results = results[results["status"] == "ok"]
    results["ours"] = results["accuracy"].fillna(results["subset_accuracy"])
    table = results.groupby(["dataset", "method"], sort=False)["ours"].agg(
        ours="mean", splits="size"
    )
    published = published[published["metric"].str.endswith("accuracy")]
    table["published"] = published.set_index(["dataset", "method"])["value"]
    table = table.reset_index()
    for pattern in options.patterns:
        methods = table[table["dataset"].str.fullmatch(pattern)].groupby("method", sort=False)
        summary = (100 * methods[["ours", "published"]].mean()).round(2)
        summary["sets"], summary["splits"] = methods.size(), methods["splits"].sum()
        print(f"{pattern}\n{summary.to_string(na_rep='')}\n")


if __name__ == "__main__":
    main()
