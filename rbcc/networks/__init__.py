"""The torch modules, apart from the estimators that train and decode them."""
