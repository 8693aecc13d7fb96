"""AutoGluon on one split. It runs in an environment of its own, without chainforest:

python -m venv .venv-autogluon
.venv-autogluon/bin/pip install torch pyarrow 'autogluon.tabular[lightgbm,catboost,xgboost]==1.6.3'

FOLDER holds train.parquet and test.parquet, and gets probabilities.parquet. The test rows come
without their class. ensemble_tables.py writes the first two and scores the third.
"""

import sys
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor

SECONDS = 120


def main(folder: Path) -> None:
    train = pd.read_parquet(folder / "train.parquet")
    kind = "binary" if train["class"].nunique() == 2 else "multiclass"
    predictor = TabularPredictor("class", kind, "log_loss", str(folder / "models"), verbosity=2)
    predictor.fit(
        train,
        time_limit=SECONDS,
        num_cpus=1,
        num_bag_folds=5,
        num_stack_levels=0,
        excluded_model_types=["FASTAI"],
        # Otherwise it starts Ray to fit the folds side by side.
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )
    found = predictor.predict_proba(pd.read_parquet(folder / "test.parquet"))
    found[sorted(found)].rename(columns=str).to_parquet(folder / "probabilities.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
