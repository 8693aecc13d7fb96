"""GoEmotions in plain scikit-learn: TF-IDF, a logistic regression per label, and thresholds.

The thresholds come from three folds of the training rows, as those of a run do.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_recall_curve
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MultiLabelBinarizer


def best_threshold(y: np.ndarray, probabilities: np.ndarray) -> float:
    precision, recall, thresholds = precision_recall_curve(y, probabilities)
    return thresholds[np.argmax((precision * recall / np.maximum(precision + recall, 1e-9))[:-1])]


def main(folder: Path) -> None:
    files = (folder / f"goemotions/{name}.tsv" for name in ("train", "test"))
    train, test = (pd.read_csv(file, sep="\t", header=None) for file in files)
    tags = MultiLabelBinarizer()
    Y, actual = tags.fit_transform(train[1].str.split(",")), tags.transform(test[1].str.split(","))
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=2, sublinear_tf=True)
    regressions = OneVsRestClassifier(LogisticRegression(solver="liblinear", dual=True))
    model = make_pipeline(make_union(words, letters), regressions)
    folds = KFold(3, shuffle=True, random_state=0)
    held = cross_val_predict(model, train[0], Y, cv=folds, method="predict_proba")
    found = model.fit(train[0], Y).predict_proba(test[0])
    cuts = {"micro": best_threshold(Y.ravel(), held.ravel())}
    cuts["macro"] = np.array(list(map(best_threshold, Y.T, held.T)))
    for average, cut in cuts.items():
        print(f"{average} F1 {f1_score(actual, found >= cut, average=average):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
