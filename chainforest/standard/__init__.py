"""The usual winners, for both kinds of task: boosting, linear models and the RBF SVM."""
