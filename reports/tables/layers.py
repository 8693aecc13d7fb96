"""What a cascade's layers add, and what choosing the depth on the test rows would seem to add."""

import pandas as pd

from reports.analysis.study import Study


def layers_table(study: Study) -> pd.DataFrame:
    """Means over the splits. The oracle takes each split's best layer on its test rows."""
    layers = study.layers.reset_index(drop=True)
    if layers.empty:
        return pd.DataFrame()
    oracle = layers.loc[layers.groupby(["method", "split", "repeat"])["test_accuracy"].idxmax()]
    first, chosen, best = (
        rows.groupby("method")[["layer", "test_accuracy"]]
        .mean()
        .set_axis(["depth", "accuracy"], axis=1)
        for rows in (layers[layers["layer"] == 1], layers[layers["chosen"]], oracle)
    )
    parts = [first["accuracy"].rename("first_layer_accuracy")]
    table = pd.concat([*parts, chosen.add_prefix("chosen_"), best.add_prefix("oracle_")], axis=1)
    order = [method for method in study.board["method"] if method in table.index]
    return table.loc[order].rename_axis("method").reset_index()
