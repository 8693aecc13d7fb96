"""The built-in data sets, which are part of the catalogue, under their released name."""

from chainforest.data.catalogue.built_in import (
    BUILT_IN,
    KNOWN_DAG,
    SEGMENTS,
    BuiltIn,
    digit_segments,
    digits,
    known_dag,
)

__all__ = ["BUILT_IN", "KNOWN_DAG", "SEGMENTS", "BuiltIn", "digit_segments", "digits", "known_dag"]
