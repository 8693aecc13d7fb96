"""The environment variables that Tune reads, apart from its slow import."""

PENDING_TRIALS = "TUNE_MAX_PENDING_TRIALS_PG"
SETTINGS = {
    PENDING_TRIALS: "auto",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # the caller stores trials; Tune's copy is never read
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output ignores verbose=0
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}
