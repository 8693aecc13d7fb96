"""Search estimators' spaces with Optuna's TPE, in Ray Tune trials."""
